"""Counts a text's words, and hands the text on to be indexed and published."""
import json
import sys

task = json.load(sys.stdin)
name, text = task["input"]["name"], task["input"]["text"]
document = {"name": name, "text": text}
report = {
    "status": "done",
    "output": {"words": len(text.split())},
    "submit": [{"mailbox": "index", "input": document}, {"mailbox": "publish", "input": document}],
}
with open(task["reportTo"], "w") as file:
    json.dump(report, file)
