#!/bin/sh
# Stands for a worker that meets a login. It goes on once a person has put the session file in place.
if [ ! -s out/session.txt ]; then
  echo '{"status": "blocked", "reason": "The portal asks for a login.", "evidence": {"create": "out/session.txt"}}'
  exit
fi
date -u > out/statement.txt
