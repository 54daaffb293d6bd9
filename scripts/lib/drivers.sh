# shellcheck shell=bash disable=SC2154 # common.sh and sandbox.sh set the rest
#
# Fetching the database drivers that test/drivers pins, and building its programs
# and those of docs/drivers.md, under build/drivers.  This builds on sdks.sh.

driver_languages=(python node java golang)
drivers_build=$root/build/drivers

# need_driver_tools LANGUAGE
need_driver_tools() {
	case $1 in
	python | java) need_sdk_tools "$1" ;;
	node) need_node ;;
	golang) need_sdk_tools go ;;
	*) die "the languages are: ${driver_languages[*]}" ;;
	esac
}

# Each of these is given the directory that holds the page's programs.

prepare_python_programs() {
	install_python_packages "$drivers_build/python" "$root/test/drivers/python/requirements.txt"
}

# This is also the lint of the Java code.
prepare_java_programs() {
	install_jars "$drivers_build/java" "$root/test/drivers/java/pom.xml"
	javac -Xlint:all,-classfile,-path -Werror -cp "$drivers_build/java/*" -d "$drivers_build/java" \
		"$1/Orders.java" "$root/test/drivers/java/Calls.java"
}

prepare_golang_programs() {
	go build -C "$root/test/drivers/golang" -buildvcs=false -o "$drivers_build/golang/orders" "$1/orders.go"
	go build -C "$root/test/drivers/golang" -buildvcs=false -o "$drivers_build/golang/calls"
}

# prepare_programs LANGUAGE PAGE-DIRECTORY [COPY], taking turns with other scripts
prepare_programs() {
	mkdir -p "$drivers_build"
	(
		flock 9
		"prepare_$1_programs" "$2"
		(($# == 2)) || cp -a "$drivers_build/$1" "$3"
	) 9>"$drivers_build/$1.lock" >&2
}

# add_drivers LANGUAGE..., to the sandbox, side by side
#
# The tests themselves are in Python, so that is always added.
add_drivers() {
	local suite=$sandbox/tree/test/drivers language job jobs=()

	"$root/test/drivers/extract" "$suite/built/page"
	for language in $(printf '%s\n' python "$@" | sort -u); do
		if [[ $language == node ]]; then
			cp "$suite/built/page/orders.js" "$suite/node"
			add_node_modules test/drivers/node &
		else
			prepare_programs "$language" "$suite/built/page" "$suite/built" &
		fi
		jobs+=($!)
	done
	for job in "${jobs[@]}"; do
		wait "$job"
	done
}

# JDBC cannot use a Unix socket.  Have the cluster take passwords on a free port
# of loopback, and add the settings for that to cluster_settings.
open_cluster_to_tcp() {
	PGPORT=$(/usr/bin/python3 -c 'import socket; print(socket.create_server(("127.0.0.1", 0)).getsockname()[1])')
	export PGPORT
	printf '%s\n' 'local all all trust' 'host all all 127.0.0.1/32 scram-sha-256' >"$sandbox/data/pg_hba.conf"
	cluster_settings+=("listen_addresses = '127.0.0.1'" "port = $PGPORT")
}
