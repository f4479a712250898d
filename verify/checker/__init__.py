"""All the code that a `proved` rests on, beside the machine's parser and interpreter.

Read certificate.py, then rules/invariant.py; the other files are what it calls. Nothing here
searches, and nothing here imports the prover. docs/soundness.md gives the argument.

Private: anything here may change in any release.
"""
