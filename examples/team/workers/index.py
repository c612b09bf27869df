"""A resident worker: writes each text's commonest words to a file, and notes what it has indexed."""
import collections
import json
import re
import sys

for line in sys.stdin:
    task = json.loads(line)
    name, text = task["input"]["name"], task["input"]["text"]
    words = collections.Counter(re.findall(r"\w{5,}", text.lower()))
    with open(f"out/{name}.index.json", "w") as file:
        json.dump(dict(words.most_common(10)), file)
    notes = {"state": {"last indexed": name}}
    print(json.dumps({"attempt": task["attempt"], "status": "done", "notes": notes}), flush=True)
