# What `make demo` runs: each command is shown, then run in a scratch folder.
set -e
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
show() { echo "\$ $*"; "$@"; }

for machine in parity anbn dyck2; do
    show hardwire compile example:$machine -o $machine.safetensors
    show hardwire verify example:$machine $machine.safetensors
done

# The wrong network for this language: the command must exit 1.
status=0
show hardwire verify example:tomita1 parity.safetensors --min-length 1 || status=$?
test $status = 1
