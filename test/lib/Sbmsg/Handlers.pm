# A routine for the tests of handlers, which does what each message says.

package Sbmsg::Handlers;

use strict;
use warnings FATAL => 'all';

use Exporter 'import';
use Sbmsg::Node;

our @EXPORT_OK = qw(start_node add_routine send_all drain handled dead_letters findings);

# Each setting is a line for postgresql.conf.
sub start_node
{
	my ($name, @settings) = @_;
	my $node = Sbmsg::Node->start_new($name, "shared_preload_libraries = 'sbmsg'", 'log_statement = none', @settings);

	add_routine($node);
	return $node;
}

# Declares obey(sb.message).  It adds a row to the table "handled", and then runs the message's body as SQL, if it has one.
sub add_routine
{
	my ($node, $database) = @_;

	$node->query(
		q{CREATE TABLE handled (n serial, entity text, subject text, session_id text, deliveries int, last_error text,
		                        pid int DEFAULT pg_backend_pid(), xid xid8 DEFAULT pg_current_xact_id());
		  GRANT ALL ON handled, handled_n_seq TO PUBLIC;
		  CREATE FUNCTION obey(m sb.message) RETURNS void LANGUAGE plpgsql AS $$
		  BEGIN
		      INSERT INTO public.handled (entity, subject, session_id, deliveries, last_error)
		      VALUES (m.entity, m.subject, m.session_id, m.delivery_count, m.last_error);
		      IF m.body <> '' THEN
		          EXECUTE m.body USING m;
		      END IF;
		  END $$}, $database);
	return;
}

# Sends messages in one transaction.  Each is a subject, or a subject and the SQL that it runs.
sub send_all
{
	my ($node, $entity, @messages) = @_;
	my @sends = map { ref ? $_ : [ $_, '' ] } @messages;

	$node->query('SELECT ' . join ', ', map { "sb.send('$entity', \$sql\$$_->[1]\$sql\$::text, subject => '$_->[0]')" } @sends);
	return;
}

# Waits until a queue or subscription is empty.
sub drain
{
	my ($node, $entity) = @_;

	$node->wait_until("NOT EXISTS (SELECT FROM sb.peek('$entity'))");
	return;
}

# The subjects of the calls that have committed, in order, each with its delivery count if that is not 1.
sub handled
{
	my ($node, $entity, $database) = @_;
	return $node->query(
		"SELECT string_agg(subject || coalesce(':' || nullif(deliveries, 1), ''), ' ' ORDER BY n) FROM handled WHERE entity = '$entity'",
		$database);
}

sub dead_letters
{
	my ($node, $entity) = @_;
	return $node->query("SELECT subject, delivery_count, last_error FROM sb.peek('$entity/\$deadletterqueue', 100) ORDER BY subject");
}

# What sb.health() has against the handlers.
sub findings
{
	my ($node, $database) = @_;
	return $node->query(q{SELECT detail FROM sb.health() WHERE check_name = 'handlers' AND NOT ok}, $database);
}

1;
