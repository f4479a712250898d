"""One table of languages, each with the targets that take it."""

from support import naive

EVERY = ["srnn", "relu", "gru", "lstm", "stack-rnn"]
LANGUAGES = {
    "dfa": (naive.random_dfa(5), EVERY),
    "product": (naive.avoiding("abcab", "bbcca", "cacab"), EVERY),
    "nfa": (naive.Pattern("[ab]*a[ab]{4}(bb)*"), EVERY),
    "bounded dyck": (naive.dyck(3, 3), EVERY),
    "bounded pda": (naive.random_bounded_pda(5), EVERY),
    "counters": (naive.random_counter(5), ["lstm", "relu"]),
    "general counters": (naive.random_general_counter(5), ["lstm", "relu"]),
    "one counter": (naive.random_general_counter(3, ["n"]), ["lstm", "relu", "stack-rnn"]),
    "pda": (naive.random_pda(5), ["stack-rnn"]),
}
PAIRS = [(name, target) for name, (_, targets) in LANGUAGES.items() for target in targets]
