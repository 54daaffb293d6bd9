# shellcheck shell=bash disable=SC2034,SC2154 # shares variables with build.sh and servers.sh
#
# Running sbmsg in a server that was built with --enable-cassert.  Such a server
# checks how its own functions are called, and overwrites the memory that it
# frees.  Nobody packages one, so it is built once from Debian's source package.

# fetch_postgres_source, into the working directory
#
# apt is given sources and lists of its own here, so the system's stay as they are.
fetch_postgres_source() {
	local codename apt=(apt-get -qq -o "Dir::Etc::SourceList=$PWD/sources.list" -o Dir::Etc::SourceParts=/dev/null
		-o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache")

	codename=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
	# shellcheck disable=SC2016 # apt fills these in
	apt-get indextargets --no-release-info --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' |
		grep -E " $codename(-security)? main\$" | sort -u >sources.list
	mkdir -p lists/partial cache
	"${apt[@]}" update
	"${apt[@]}" source --download-only --only-source "postgresql-$pg_major" ||
		die "could not fetch Debian's source package of PostgreSQL $pg_major"
	mkdir source
	tar --extract --strip-components=1 --directory=source --file postgresql-*.orig.tar.bz2
}

# build_cassert_postgres PREFIX
#
# -Og takes little longer to compile than -O0, and the tests run far faster with it.
build_cassert_postgres() (
	local work

	work=$(mktemp -d -t sbmsg.XXXXXX)
	trap 'rm -rf "$work"' EXIT
	((EUID != 0)) || chown _apt "$work" # for root, apt downloads as this user
	cd "$work" || exit
	fetch_postgres_source
	cd source || exit

	# These are meant for sbmsg, and PostgreSQL's makefiles would heed them too.
	unset COPT PG_CONFIG
	./configure --quiet --prefix="$1" --enable-cassert --enable-tap-tests \
		--without-icu --without-readline --without-zlib CFLAGS='-Og -w'
	make --silent --jobs="$(nproc)" install
	make --silent -C contrib/amcheck install
)

# Choose such a server, of the version that was chosen before.
use_cassert_server() {
	local prefix=$server_cache/postgresql-$pg_major-cassert

	is_debian || die "--cassert builds Debian's source package; elsewhere, set PG_CONFIG to a server of your own"
	need_build_tools
	need_tap_tools
	need_command bzip2
	need_command flex
	install_missing

	mkdir -p "$server_cache"
	{
		flock 9
		if [[ ! -f $prefix/.complete ]]; then
			say "Building PostgreSQL $pg_major with assertions in $prefix, which takes a few minutes"
			rm -rf "$prefix"
			build_cassert_postgres "$prefix"
			touch "$prefix/.complete"
		fi
	} 9>"$prefix.lock" >&2

	PG_CONFIG=$prefix/bin/pg_config
	find_postgres
	build_variant=-cassert extra_objects=(test/sanitize/faults.o)
	COPT+=" -O2 -g"

	# Damage to a memory context gets only a warning.
	fault_report='TRAP: |WARNING: +(detected write past chunk end|problem in )'
}

check_assertions() {
	say "Checking that a failed assertion is noticed"
	expect_report assertion TRAP
}
