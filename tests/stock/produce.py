"""Confluent's producer on its default settings, which place a key by its CRC-32.

Usage: produce.py BROKERS

Each line of input is a JSON list of records. Once they are acknowledged, a line of output gives
each one's partition, offset and timestamp. Bytes are base64.
"""

import json
import sys
from base64 import b64decode

from confluent_kafka import Producer


def decoded(text):
    return None if text is None else b64decode(text)


def send(record):
    receipt = {}

    def delivered(error, message):
        assert error is None, error
        receipt.update(
            partition=message.partition(), offset=message.offset(), timestamp=message.timestamp()[1]
        )

    while len(producer) >= 50_000:  # Half of what its queue takes.
        producer.poll(0.1)
    producer.produce(
        record["topic"],
        decoded(record["value"]),
        decoded(record["key"]),
        partition=record["partition"],
        timestamp=record["timestamp"],
        headers=[(header["Key"], decoded(header["Value"])) for header in record["headers"] or []],
        on_delivery=delivered,
    )
    return receipt


producer = Producer({"bootstrap.servers": sys.argv[1]})
known = set()
for line in sys.stdin:
    records = json.loads(line)
    # Left alone, the client takes up to a second to look for a topic that is new to it.
    for topic in {record["topic"] for record in records} - known:
        producer.list_topics(topic, 110)
        known.add(topic)
    receipts = [send(record) for record in records]
    assert producer.flush(110) == 0
    print(json.dumps(receipts), flush=True)
