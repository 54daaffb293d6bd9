# shellcheck shell=bash
#
# Finding what the scripts need, and installing Debian's package where it is
# absent.  The need_* functions take note; install_missing acts.

missing_packages=()

# need_command COMMAND [PACKAGE]
need_command() {
	command -v "$1" >/dev/null || missing_packages+=("${2:-$1}")
}

# need_perl_module MODULE PACKAGE
need_perl_module() {
	perl "-M$1" -e 1 2>/dev/null || missing_packages+=("$2")
}

is_debian() {
	[[ -f /etc/debian_version ]]
}

as_root() {
	if ((EUID == 0)); then
		"$@"
	else
		sudo "$@"
	fi
}

install_missing() {
	local packages=("${missing_packages[@]}")
	local no_cluster=/etc/postgresql-common/createcluster.d/sbmsg.conf

	((${#packages[@]} > 0)) || return 0
	missing_packages=()

	is_debian || die "please install your system's equivalent of these Debian packages: ${packages[*]}"
	((EUID == 0)) || command -v sudo >/dev/null ||
		die "please run as root: apt-get install ${packages[*]}"

	say "Installing Debian packages: ${packages[*]}"
	as_root apt-get update -qq
	(
		# Left to itself, the server's package creates and starts a cluster.
		trap 'as_root rm -f "$no_cluster"' EXIT
		as_root mkdir -p "${no_cluster%/*}"
		echo 'create_main_cluster = false' | as_root tee "$no_cluster" >/dev/null
		as_root env DEBIAN_FRONTEND=noninteractive \
			apt-get install -qq --no-install-recommends --no-upgrade "${packages[@]}" >/dev/null
	)
}

# Set debian_major to the newest PostgreSQL that Debian's packages have put
# here, or else to the one that this release of Debian ships.
find_debian_major() {
	local installed=(/usr/lib/postgresql/*/bin/pg_config)

	if ((${#installed[@]} > 0)); then
		debian_major=$(printf '%s\n' "${installed[@]}" | cut -d/ -f5 | sort -n | tail -n 1)
	else
		need_command pg_conftool postgresql-common
		install_missing
		debian_major=$(/usr/share/postgresql-common/supported-versions | tail -n 1)
	fi
}

# Does this pg_config come with both a server and its headers?
has_server() {
	[[ -x $("$1" --bindir 2>/dev/null)/postgres &&
		-f $("$1" --includedir-server)/postgres.h ]]
}

# Set pg_config and pg_major from PG_CONFIG, from the PATH or from Debian.
find_postgres() {
	pg_config=${PG_CONFIG:-pg_config}

	if ! has_server "$pg_config"; then
		[[ -z ${PG_CONFIG:-} ]] ||
			die "PG_CONFIG=$PG_CONFIG does not lead to a PostgreSQL server and its headers"
		is_debian ||
			die "please install PostgreSQL 15 or later with its server headers, and set PG_CONFIG to its pg_config"

		find_debian_major
		pg_config=/usr/lib/postgresql/$debian_major/bin/pg_config
		missing_packages+=("postgresql-$debian_major" "postgresql-server-dev-$debian_major")
		install_missing
	fi

	pg_config=$("$pg_config" --bindir)/pg_config
	pg_major=$("$pg_config" --version | sed -E 's/^PostgreSQL ([0-9]+).*/\1/')
	((pg_major >= 15)) ||
		die "$pg_config is PostgreSQL $pg_major; set PG_CONFIG to version 15 or later"
}
