# shellcheck shell=bash disable=SC2154 # servers.sh and sandbox.sh set the rest
#
# What PostgreSQL's Perl test modules need.

# Print the first argument that exists, if any does.
first_existing() {
	local path

	for path; do
		if [[ -e $path ]]; then
			echo "$path"
			return
		fi
	done
}

need_tap_tools() {
	need_command prove perl
	need_perl_module IPC::Run libipc-run-perl
}

# They drive any recent server, so Debian's serve one that lacks its own.
find_perl_modules() {
	first_existing "$("$pg_config" --pkglibdir)/pgxs/src/test/perl" \
		/usr/lib/postgresql/*/lib/pgxs/src/test/perl
}

# Put the modules in the sandbox, and set what "make installcheck" would:
# TESTDIR for 15, the next two for later.
prepare_tap() {
	cp -r "$(find_perl_modules)" "$sandbox/perl"
	export TESTDIR=$PWD TESTDATADIR=$PWD/tmp_check TESTLOGDIR=$PWD/tmp_check/log
	PG_REGRESS=$sandbox/install$("$pg_config" --pkglibdir)/pgxs/src/test/regress/pg_regress
	export PG_REGRESS
}
