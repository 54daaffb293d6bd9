# shellcheck shell=bash disable=SC2034,SC2154 # shares variables with sandbox.sh
#
# Running the AMQP gateway in a sandbox.

# Put the gateway beside the sandbox's server, and set "gateway" to its path.
add_gateway() {
	gateway=$sandbox/install/bin/sbmsg-amqp
	say "Building the gateway"
	(
		flock 9
		build_gateway_in "$build_dir/tree"
		make_in "$build_dir/tree" install-gateway prefix="$sandbox/install"
	) 9>"$build_dir/lock" >&2
}

# Like open_sandbox, with the gateway and the examples' Azure SDK as well.
open_gateway_sandbox() {
	need_gateway_libraries
	need_node
	install_missing

	make_sandbox
	add_server "$sandbox/tree"
	add_gateway
	add_node_modules examples
	enter_sandbox
}

# Start it on a free port of loopback, as a database user with no rights.  Sets
# gateway_address.
start_gateway() {
	local log=$sandbox/gateway.log deadline=$((SECONDS + 60))

	createuser gateway
	: >"$log"
	"${unprivileged[@]}" "$gateway" --listen 127.0.0.1:0 --dbname user=gateway 2>>"$log" &
	gateway_pid=$!

	until gateway_address=$(sed -n 's/^sbmsg-amqp: listening on //p' "$log") && [[ -n $gateway_address ]]; do
		if ! kill -0 "$gateway_pid" 2>/dev/null || ((SECONDS > deadline)); then
			die "the gateway did not start: $(<"$log")"
		fi
		sleep 0.05
	done
}

wait_for_gateway() {
	wait "$gateway_pid" || die "the gateway failed: $(<"$sandbox/gateway.log")"
}

stop_gateway() {
	kill "$gateway_pid"
	wait_for_gateway
}

# connection_string KEY-NAME KEY
connection_string() {
	echo "Endpoint=sb://$gateway_address;SharedAccessKeyName=$1;SharedAccessKey=$2;UseDevelopmentEmulator=true"
}
