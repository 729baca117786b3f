"""Confluent's producer in transactions, and otherwise on its default settings.

Usage: transact.py BROKERS TOPIC TRANSACTIONAL_ID TIMEOUT_MS

Each line of input is one transaction: {"commit": BOOL, "records": [[KEY, VALUE, TIMESTAMP], ...]},
with bytes in base64. An empty line of output says that it has ended. Any error ends the program.
"""

import json
import sys
from base64 import b64decode

from confluent_kafka import Producer

brokers, topic, name, timeout_ms = sys.argv[1:]
producer = Producer(
    {"bootstrap.servers": brokers, "transactional.id": name, "transaction.timeout.ms": timeout_ms}
)
producer.init_transactions(int(timeout_ms) / 1000)
for line in sys.stdin:
    transaction = json.loads(line)
    producer.begin_transaction()
    for key, value, timestamp in transaction["records"]:
        producer.produce(topic, b64decode(value), b64decode(key), timestamp=timestamp)
    # An abort would drop what has not been sent, and it is meant to lie in the log.
    producer.flush()
    if transaction["commit"]:
        producer.commit_transaction()
    else:
        producer.abort_transaction()
    print(flush=True)
