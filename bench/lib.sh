# shellcheck shell=bash disable=SC2034,SC2154 # shared with the commands
#
# What the benchmark commands share: options, the server, rounds and reports.
#
# A command defines scenario_table, whose rows begin with a name; two
# contenders; and "measure SCENARIO CONTENDER", which sets rate.

# shellcheck source=scripts/lib/common.sh
. "$(dirname "${BASH_SOURCE[0]}")/../scripts/lib/common.sh"

clients=4 warm_up=1
scenarios=() duration=10 rounds=3

# The rates measured, as a list for each "scenario contender".
declare -A rates

sql() {
	psql --no-psqlrc --quiet --no-align --tuples-only --set=ON_ERROR_STOP=1 "$@"
}

# pgbench_or_die OPTION..., leaving the output in pgbench.log
pgbench_or_die() {
	if ! pgbench --no-vacuum --protocol=prepared "$@" >"$sandbox/pgbench.log" 2>&1; then
		cat "$sandbox/pgbench.log" >&2
		die "pgbench failed"
	fi
}

scenario_row() {
	awk -v name="$1" '$1 == name' <<<"$scenario_table"
}

parse_options() {
	while (($# > 0)); do
		case $1 in
		--scenario)
			[[ -n ${2:-} && -n $(scenario_row "$2") ]] || die "unknown scenario \"${2:-}\"; see --help"
			scenarios+=("$2")
			;;
		--duration | --rounds | --hold)
			[[ -v ${1#--} ]] || die "unknown option $1; see --help"
			[[ ${2:-} =~ ^[1-9][0-9]*$ ]] || die "$1 needs a positive whole number"
			declare -g "${1#--}=$2"
			;;
		-h | --help)
			usage
			exit
			;;
		*)
			usage >&2
			exit 2
			;;
		esac
		shift 2
	done
	((${#scenarios[@]} > 0)) || mapfile -t scenarios < <(awk 'NF { print $1 }' <<<"$scenario_table")
}

# start_server [SETTING...]
start_server() {
	local filesystem

	find_postgres
	need_build_tools
	install_missing

	open_sandbox
	start_cluster 'fsync = on' "$@"
	export PGDATABASE=bench

	filesystem=$(df --output=fstype "$sandbox" | tail -n 1)
	echo "$("$pg_config" --version), $(nproc) cores, $filesystem, fsync on, $clients clients, 256-byte bodies"
	[[ $filesystem != tmpfs ]] || say "On tmpfs, fsync costs nothing: set TMPDIR to a directory on a disk"
}

# Measure every scenario.  The contenders take turns at going first.
take_turns() {
	local scenario round turn contender

	for scenario in "${scenarios[@]}"; do
		for ((round = 1; round <= rounds; round++)); do
			for turn in "${!contenders[@]}"; do
				contender=${contenders[(turn + round - 1) % ${#contenders[@]}]}
				printf '%-15sround %d of %d  %-10s' "$scenario" "$round" "$rounds" "$contender"
				measure "$scenario" "$contender"
				printf '%8d messages/s, all accounted for\n' "$rate"
				rates[$scenario $contender]+=" $rate"
			done
		done
	done
}

# Print the median, the least and the greatest of a list.
summarize() {
	xargs -n 1 <<<"$1" | sort -n | awk '
		{ v[NR] = $1 }
		END { printf "%.0f %d %d\n", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2, v[1], v[NR] }'
}

# ratio A B FORMAT
ratio() {
	awk -v a="$1" -v b="$2" -v format="$3" 'BEGIN { printf format, a / b }'
}

median() {
	summarize "$1" | cut -d ' ' -f 1
}

# report TITLE ARRAY, where ARRAY names an array like rates
report() {
	local -n results=$2
	local scenario contender least greatest middle medians

	printf '\n%s: median (least to greatest) of %d rounds of %d s\n\n' "$1" "$rounds" "$duration"
	printf '%-15s%-29s%-29s%s\n' scenario "${contenders[@]}" ratio
	for scenario in "${scenarios[@]}"; do
		printf '%-15s' "$scenario"
		medians=()
		for contender in "${contenders[@]}"; do
			read -r middle least greatest < <(summarize "${results[$scenario $contender]}")
			medians+=("$middle")
			printf '%-29s' "$middle ($least to $greatest)"
		done
		ratio "${medians[@]}" '%.2f\n'
	done
}
