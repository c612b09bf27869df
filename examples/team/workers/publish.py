"""Appends a text to the bulletin. Doing that twice would show it twice, so this is an effect."""
import json
import sys

task = json.load(sys.stdin)
with open("out/bulletin.md", "a") as file:
    file.write(f"## {task['input']['name']}\n<!-- {task['key']} -->\n\n{task['input']['text']}\n")
