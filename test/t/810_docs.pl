# The manual's SQL runs and prints what it shows, its links lead somewhere, and
# its reference leaves nothing out.

use strict;
use warnings FATAL => 'all';

use File::Basename;
use IPC::Run;
use PostgreSQL::Test::Utils;
use Sbmsg::Node;
use Test::More;

my $node = Sbmsg::Node->start_new('docs');

# A page's sql blocks, each with the text block that directly follows it, if any.
sub examples_in
{
	my ($page) = @_;
	my $text = slurp_file($page);
	my @examples;

	while ($text =~ /^```sql\n(.*?)^```\n(?:\n```text\n(.*?)\n```\n)?/gms)
	{
		push @examples, { sql => $1, shown => $2, line => 1 + substr($text, 0, $-[0]) =~ tr/\n// };
	}
	return @examples;
}

# Pastes a page's SQL into one psql.  A text block is the last result of its SQL.
sub check_examples
{
	my ($page, $database) = @_;
	my @examples = examples_in($page);
	my $marker = '-- end of example --';
	my $script = join '', map { "$_->{sql}\\echo '$marker'\n" } @examples;
	my @psql = (qw(psql --no-psqlrc --quiet --set=ON_ERROR_STOP=1 --pset=footer=off), $node->connstr($database));

	# A terminal hands psql a pasted block as one line, unlike the pipe used here.
	my @unended = grep { $_->{sql} =~ /\\\w.*(?<!\\\\)\n(?!\z)/ } @examples;
	is(join(' ', map { $_->{line} } @unended), '', "no psql command in $page swallows the rest of its block");

	my $succeeded = IPC::Run::run(\@psql, \$script, \my $output, \my $errors,
		IPC::Run::timeout($PostgreSQL::Test::Utils::timeout_default));
	ok($succeeded && @examples, "the SQL of $page runs") or return diag($errors);

	my @outputs = split /^\Q$marker\E\n/m, $output =~ s/ +$//gmr;
	for my $example (@examples)
	{
		my @results = split /\n\n+/, shift(@outputs) // '';

		is($results[-1], $example->{shown}, "$page:$example->{line} prints what it shows") if defined $example->{shown};
	}
	return;
}

sub prose_of
{
	my ($page) = @_;
	return slurp_file($page) =~ s/^```.*?^```$//gmsr;
}

# The anchors that GitHub gives a page's headings.
sub anchors_of
{
	my ($page) = @_;
	return map { lc($_) =~ s/[^\w -]//gr =~ tr/ /-/r } prose_of($page) =~ /^#+ (.*)/gm;
}

sub broken_links_of
{
	my ($page) = @_;

	return grep {
		my ($path, $anchor) = split /#/;
		my $target = $path eq '' ? $page : dirname($page) . "/$path";

		!-e $target || (defined $anchor && !grep { $_ eq $anchor } anchors_of($target));
	} grep { !/^https?:/ } prose_of($page) =~ /\]\(([^)\s]+)\)/g;
}

sub check_named
{
	my ($page, $what, @names) = @_;
	my $text = slurp_file($page);

	die "found no $what" unless @names;
	is(join(' ', grep { $text !~ /\b\Q$_\E\b/ } @names), '', "$page names all $what");
	return;
}

sub rows
{
	my ($query) = @_;
	return split /\n/, $node->query($query);
}

$node->query('CREATE DATABASE readme');
check_examples('README.md', 'readme');
check_examples('docs/tutorial.md', 'postgres');

for my $name (
	qw(consumers duplicates forwarding gateway handlers history messages operating rights rules sessions short-lived streams))
{
	my $database = $name =~ tr/-/_/r;

	$node->create_database($database);
	check_examples("docs/$name.md", $database);
}

# The recipe for leaving pgmq, on a table like pgmq's, with a message in each state.
$node->create_database('pgmq');
$node->query(
	q{CREATE SCHEMA pgmq;
	  CREATE TABLE pgmq.q_jobs (
		msg_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
		read_ct integer NOT NULL DEFAULT 0,
		enqueued_at timestamptz NOT NULL DEFAULT now(),
		last_read_at timestamptz,
		vt timestamptz NOT NULL DEFAULT now(),
		message jsonb,
		headers jsonb);
	  INSERT INTO pgmq.q_jobs (message, read_ct, vt, headers) VALUES
		('"lapsed"', 0, now(), 'null'),
		('"headers"', 0, now(), '{"n": 1, "trace": {"id": [7]}, "x-pgmq-group": "g"}'),
		('"delayed"', 0, '2999-01-01 UTC', NULL),
		('"held"', 1, '2999-01-01 UTC', NULL),
		('"being read"', 0, now(), NULL),
		(NULL, 0, now(), '{}');
	  UPDATE pgmq.q_jobs SET read_ct = 3 WHERE msg_id = 1}, 'pgmq');

my $left_in_pgmq = q{SELECT string_agg(message::text, ',' ORDER BY msg_id) FROM pgmq.q_jobs};
my $old_consumer = $node->session('pgmq');

$old_consumer->query('BEGIN; UPDATE pgmq.q_jobs SET read_ct = 1 WHERE msg_id = 5');
check_examples('docs/from-pgmq.md', 'pgmq');
is( $node->query(
		q{SELECT message_id, body, state, session_id, scheduled_at AT TIME ZONE 'UTC', properties FROM sb.peek('jobs')},
		'pgmq'),
	join("\n",
		'pgmq-1|"lapsed"|active|default||{}',
		'pgmq-2|"headers"|active|g||{"n": 1, "trace": "{\"id\": [7]}", "x-pgmq-group": "g"}',
		'pgmq-3|"delayed"|scheduled|default|2999-01-01 00:00:00|{}',
		'pgmq-6||active|default||{}'),
	'messages move in order, with their headers and delays');
is($node->query($left_in_pgmq, 'pgmq'), '"held","being read"', 'those that consumers have stay');

$old_consumer->query('ROLLBACK');
$old_consumer->quit;
$node->query(q{INSERT INTO pgmq.q_jobs (message, headers) VALUES ('"large"', jsonb_build_object('h', repeat('x', 40000)))}, 'pgmq');
like($node->error_of('SELECT move_jobs()', 'pgmq'), qr/ERROR:  SB008/, 'a message that cannot be sent fails the move');
is($node->query($left_in_pgmq, 'pgmq'), '"held","being read","large"', 'and its batch stays');
is($node->query("SELECT move_jobs(1); $left_in_pgmq", 'pgmq'), qq{1\n"held","large"}, 'a later call moves what was passed over');

my @pages = glob 'docs/*.md';
is(join(' ', broken_links_of($_)), '', "the links of $_ resolve")
  for @pages, glob '*.md {bench,examples,examples/*,src,src/*,src/*/*,test,test/*}/README.m[d]';
check_named('README.md', 'pages', @pages);

my @interface = rows(
	q{SELECT proname FROM pg_proc WHERE pronamespace = 'sb'::regnamespace AND proname !~ '^_'
	  UNION SELECT viewname FROM pg_views WHERE schemaname = 'sb'});
check_named($_, 'functions and views', map { "sb.$_" } @interface) for 'docs/reference.md', 'docs/rights.md';
check_named('docs/reference.md', 'arguments',
	rows(q{SELECT DISTINCT a.name FROM pg_proc, unnest(proargnames) a (name)
		   WHERE pronamespace = 'sb'::regnamespace AND proname !~ '^_'}));
check_named('docs/reference.md', 'server settings',
	rows(q{LOAD 'sbmsg'; SELECT name FROM pg_settings WHERE name LIKE 'sbmsg.%'}));
check_named('docs/reference.md', 'SQLSTATEs', map { tr/A-Z0-9//cdr } slurp_file('src/errors.h') =~ /MAKE_SQLSTATE\((.*)\)/g);
check_named('docs/messages.md', 'columns of a message',
	rows(q{SELECT attname FROM pg_attribute WHERE attrelid = 'sb.message'::regclass}));

done_testing();
