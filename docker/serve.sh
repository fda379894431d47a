#!/bin/sh
# Serves the library. One that has never had a key gets its first, in a file, since logs are kept and passed around.
set -eu
umask 077

keys=$(nearfold keys --json)
if echo "$keys" | python -c 'import json, sys; sys.exit(any(json.load(sys.stdin).values()))'; then
  nearfold keys create first --role admin >first-key
  echo "The key is in $PWD/first-key. Keep it somewhere safe, and delete that file." >&2
fi
exec nearfold serve --host 0.0.0.0 "$@"
