# What `make demo` runs: each command is shown, then run in a scratch folder.
set -e
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
show() { echo "\$ $*"; "$@"; }

show hardwire compile example:parity -o compiled.pt

# This network is wrong, so its verdict must exit 1.
show hardwire train example:parity --arch gru --hidden 8 -o gru.pt
status=0
show hardwire verify example:parity gru.pt || status=$?
test $status = 1

show hardwire train example:parity --arch srnn -o rnn.pt
show hardwire verify example:parity rnn.pt
