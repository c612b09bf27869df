"""Writes the invoice for one order. Writing it again changes nothing."""
import json
import sys

order = json.load(sys.stdin)["input"]
total = round(order["quantity"] * order["price"], 2)
with open(f"out/invoice-{order['id']}.txt", "w") as file:
    file.write(f"{order['quantity']} x {order['item']}\nTotal: {total:.2f}\n")
print(json.dumps({"total": total}))
