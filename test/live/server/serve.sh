#!/bin/sh
# Serves SmolLM2-1.7B-Instruct (Apache-2.0) at http://127.0.0.1:PORT/v1 for the live tests.
#
# Usage: serve.sh [FOLDER] [PORT]    (defaults: .keelson/model and 8080)
#
# The first run downloads 3.4 GB into FOLDER and converts it to 1.8 GB more; that
# needs curl and Python 3. Later runs need only the .gguf file and llama-server.
set -eu

name=SmolLM2-1.7B-Instruct
here=$(dirname "$0")
folder=${1:-.keelson/model}
port=${2:-8080}
model=$folder/$name-Q8_0.gguf

fail() {
  echo "serve.sh: $*" >&2
  exit 1
}

# Checked first, so that nobody learns of these after the download.
command -v llama-server >/dev/null ||
  fail "llama-server is not on PATH. Install llama.cpp (tested with build 9222): https://github.com/ggml-org/llama.cpp"
case $port in *[!0-9]*) fail "PORT must be a number, not '$port'." ;; esac

# Files get their names only when complete, so an interrupted run can be repeated.
if [ ! -f "$model" ]; then
  mkdir -p "$folder"
  python=python3
  if ! python3 -c 'import gguf, numpy' 2>/dev/null; then
    # Many systems forbid installing into their own Python.
    python=$folder/venv/bin/python
    { python3 -m venv "$folder/venv" && "$python" -m pip install --quiet gguf==0.19.0 numpy; } ||
      fail "the conversion needs Python 3 with the gguf and numpy packages."
  fi
  for file in config.json tokenizer.json model.safetensors; do
    [ -f "$folder/$file" ] && continue
    echo "Downloading $file" >&2
    curl --fail --location --retry 3 --progress-bar --output "$folder/$file.part" \
      "https://huggingface.co/HuggingFaceTB/$name/resolve/main/$file" ||
      fail "could not download $file of HuggingFaceTB/$name."
    mv "$folder/$file.part" "$folder/$file"
  done
  echo "Converting to $model" >&2
  "$python" "$here/to-gguf.py" "$folder" "$model.part"
  mv "$model.part" "$model"
fi

# exec: the caller can stop the server by this script's process id.
# One slot and temperature 0 keep answers as repeatable as they can be.
# No prompt cache in RAM: it would grow to 8 GB over a run.
exec llama-server --model "$model" --alias "$name" --host 127.0.0.1 --port "$port" \
  --ctx-size 8192 --parallel 1 --temp 0 --cache-ram 0 \
  --jinja --chat-template-file "$here/tools.jinja"
