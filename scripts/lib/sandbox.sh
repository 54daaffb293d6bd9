# shellcheck shell=bash disable=SC2154 # common.sh and packages.sh set the rest
#
# A temporary directory that holds everything a run touches:
#
#   install/  a copy of the PostgreSQL installation, with sbmsg added
#   tree/     a copy of the built sources, and the working directory
#   data/     the throwaway cluster, whose socket is in the sandbox itself
#
# PostgreSQL finds its files relative to its programs, so the copy works where
# it lands.  The server refuses to run as root, so root hands the sandbox to
# "nobody", who then needs no access to the checkout.

# "${unprivileged[@]}" COMMAND runs a command as the sandbox's owner.
unprivileged=(env)
if ((EUID == 0)); then
	unprivileged=(setpriv --reuid=nobody --regid="$(id -g nobody)" --clear-groups)
fi

# Build, and make a sandbox that is removed when the script exits.
open_sandbox() {
	build_dir=$root/build/$pg_major
	sandbox=$(mktemp -d -t sbmsg.XXXXXX)
	trap close_sandbox EXIT
	trap 'exit 129' HUP
	trap 'exit 130' INT
	trap 'exit 143' TERM

	say "Building for $("$pg_config" --version)"
	copy_postgres
	write_search_paths
	mkdir -p "$build_dir"
	(
		flock 9
		build_in "$build_dir/tree"
		make_in "$build_dir/tree" install DESTDIR="$sandbox/install"
		cp -a "$build_dir/tree" "$sandbox/tree"
	) 9>"$build_dir/lock" >&2

	if ((EUID == 0)); then
		chown -R nobody: "$sandbox"
	fi
	enter_sandbox
}

copy_postgres() {
	local bindir directory

	bindir=$("$pg_config" --bindir)
	mkdir -p "$sandbox/install$bindir"
	cp "$bindir"/{postgres,psql,pgbench,pg_*,*db,*user} "$sandbox/install$bindir"

	for directory in "$("$pg_config" --pkglibdir)" "$("$pg_config" --sharedir)"; do
		mkdir -p "$sandbox/install$directory"
		cp -a "$directory/." "$sandbox/install$directory"
	done
}

# Some builds, such as conda-forge's, look for extensions in their original
# place wherever they are run from.  From 18 on they can be told otherwise.
# The file is read by start_cluster and, as TEMP_CONFIG, by the TAP tests.
write_search_paths() {
	local copy=$sandbox/install

	if [[ $("$copy$pg_config" --sharedir) -ef $copy$("$pg_config" --sharedir) ]]; then
		: >"$sandbox/paths.conf"
	elif ((pg_major >= 18)); then
		cat >"$sandbox/paths.conf" <<-EOF
			extension_control_path = '$copy$("$pg_config" --sharedir)'
			dynamic_library_path = '$copy$("$pg_config" --pkglibdir)'
		EOF
	else
		die "the PostgreSQL of $pg_config cannot run from a copy; use \"make install installcheck\""
	fi
}

# Point this shell at the sandbox, and away from any server of the user's.
enter_sandbox() {
	local name

	for name in "${!PG@}"; do
		[[ $name == PG_* ]] || unset "$name"
	done
	PATH=$sandbox/install$("$pg_config" --bindir):$PATH
	export HOME=$sandbox TMPDIR=$sandbox LC_ALL=C.UTF-8 TEMP_CONFIG=$sandbox/paths.conf
	export PGHOST=$sandbox PGUSER=postgres PGDATABASE=postgres
	cd "$sandbox/tree" || exit
}

# start_cluster [SETTING...], each a line for postgresql.conf
start_cluster() {
	"${unprivileged[@]}" initdb --pgdata="$sandbox/data" --username=postgres \
		--auth=trust --encoding=UTF8 --no-locale --no-sync >/dev/null
	printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$sandbox'" \
		"include '$TEMP_CONFIG'" "$@" >>"$sandbox/data/postgresql.conf"

	if ! "${unprivileged[@]}" pg_ctl start --silent --pgdata="$sandbox/data" \
		--log="$sandbox/server.log"; then
		cat "$sandbox/server.log" >&2
		die "could not start the server"
	fi
}

close_sandbox() {
	local job data

	for job in $(jobs -pr); do
		kill "$job" 2>/dev/null || true
	done

	# An interrupted TAP test may have left clusters of its own.
	find "$sandbox" -name postmaster.pid -printf '%h\n' | while read -r data; do
		"${unprivileged[@]}" pg_ctl stop --silent --mode=immediate --pgdata="$data" || true
	done

	wait
	rm -rf "$sandbox"
}
