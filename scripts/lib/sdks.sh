# shellcheck shell=bash disable=SC2154 # common.sh and sandbox.sh set the rest
#
# Fetching the Azure SDKs that test/sdk pins, and building its drivers, under
# build/sdk.  Each language uses the registry that its own tool is set up for.

sdk_names=(javascript python python-async java go jms)
sdk_build=$root/build/sdk

# need_sdk_tools SDK
need_sdk_tools() {
	case $1 in
	javascript) need_node ;;
	python | python-async) need_python_module pip python3-pip ;;
	java | jms)
		need_command javac default-jdk-headless
		need_command mvn maven
		;;
	# The Go of Debian 12 is too old for the SDK.
	go) command -v go >/dev/null || die "please install Go 1.25 or later" ;;
	*) die "the SDKs are: ${sdk_names[*]}" ;;
	esac
}

# fetch_pinned DIRECTORY PINS COMMAND...
#
# Fill the directory with the command, unless that has been done for this
# version of the file of pins.
fetch_pinned() {
	! cmp -s "$2" "$1/.pins" || return 0
	say "Installing packages in $1"
	rm -rf "$1"
	"${@:3}"
	cp "$2" "$1/.pins"
}

# install_python_packages DIRECTORY REQUIREMENTS
install_python_packages() {
	fetch_pinned "$1" "$2" /usr/bin/python3 -m pip install --quiet --root-user-action=ignore --no-deps \
		--target="$1" --requirement="$2"
}

# install_jars DIRECTORY POM
install_jars() {
	fetch_pinned "$1" "$2" mvn --batch-mode --quiet --file="$2" dependency:copy-dependencies -DoutputDirectory="$1"
}

build_python_driver() {
	install_python_packages "$sdk_build/python" "$root/test/sdk/python/requirements.txt"
}

# This is also the lint of the Java code.  The warnings that are turned off
# are about the SDK's jars.
build_java_driver() {
	install_jars "$sdk_build/java" "$root/test/sdk/java/pom.xml"
	javac -Xlint:all,-classfile,-path -Werror -cp "$sdk_build/java/*" -d "$sdk_build/java" "$root"/test/sdk/java/*.java
}

# build_jms_program DIRECTORY SOURCES
build_jms_program() {
	install_jars "$1" "$2/pom.xml"
	javac -Xlint:all,-classfile,-path -Werror -cp "$1/*" -d "$1" "$2"/*.java
}

build_jms_driver() {
	build_jms_program "$sdk_build/jms/tests" "$root/test/jms"
	build_jms_program "$sdk_build/jms/example" "$root/examples/jms"
}

build_go_driver() {
	go build -C "$root/test/sdk/go" -buildvcs=false -o "$sdk_build/go/driver"
}

# build_driver LANGUAGE [COPY], taking turns with other scripts
build_driver() {
	mkdir -p "$sdk_build"
	(
		flock 9
		"build_$1_driver"
		(($# == 1)) || cp -a "$sdk_build/$1" "$2"
	) 9>"$sdk_build/$1.lock" >&2
}

# add_sdks SDK..., to the sandbox
#
# They are fetched side by side, since most of the time goes in waiting.
add_sdks() {
	local language job jobs=()

	mkdir "$sandbox/tree/test/sdk/built"
	for language in $(printf '%s\n' "${@%-async}" | sort -u); do
		if [[ $language == javascript ]]; then
			add_node_modules test/sdk/javascript &
		else
			build_driver "$language" "$sandbox/tree/test/sdk/built" &
		fi
		jobs+=($!)
	done
	for job in "${jobs[@]}"; do
		wait "$job"
	done
}
