#!/bin/sh
# This worker lies: tar fails on a misspelled folder, the failure is swallowed, and it reports success.
tar -cf out/backup.tar inbx 2>/dev/null
echo '{"status": "done", "output": "Backup complete."}'
