"""Copies topics of Avro rows into the tables of the same names, each record exactly once.

Usage: sink.py BROKERS REGISTRY_URL DATABASE_URL TOPIC...
"""

import sys
from typing import Any

import psycopg
from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaException, TopicPartition
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer
from confluent_kafka.serialization import MessageField, SerializationContext
from psycopg import sql

Database = psycopg.Connection[tuple[Any, ...]]
Offsets = dict[tuple[str, int], int]


def stored_offsets(database: Database, consumer: Consumer, topics: list[str]) -> Offsets:
    for topic in topics:
        for partition in consumer.list_topics(topic, timeout=30).topics[topic].partitions:
            database.execute(
                "INSERT INTO dashboard.offsets VALUES (%s, %s, %s) ON CONFLICT DO NOTHING",
                (topic, partition, OFFSET_BEGINNING),
            )
    rows = database.execute("SELECT * FROM dashboard.offsets WHERE topic = ANY(%s)", (topics,))
    return {(topic, partition): offset for topic, partition, offset in rows}


def write_row(database: Database, topic: str, key: str, row: object) -> None:
    table = sql.Identifier("dashboard", topic)
    database.execute(sql.SQL("DELETE FROM {} WHERE key = %s").format(table), (key,))
    if isinstance(row, dict):
        columns = sql.SQL(", ").join(map(sql.Identifier, ["key", *row]))
        places = sql.SQL(", ").join([sql.Placeholder()] * (len(row) + 1))
        insert = sql.SQL("INSERT INTO {} ({}) VALUES ({})").format(table, columns, places)
        database.execute(insert, (key, *row.values()))


def move_offset(database: Database, place: tuple[str, int], before: int, after: int) -> None:
    # Matching on the old offset stops a second sink, or one that was taken for dead.
    moved = database.execute(
        "UPDATE dashboard.offsets SET next_offset = %s"
        " WHERE topic = %s AND partition = %s AND next_offset = %s",
        (after, *place, before),
    )
    if moved.rowcount != 1:
        raise RuntimeError(f"another sink has moved the offset of {place}")


def main(brokers: str, registry_url: str, database_url: str, *topics: str) -> None:
    decode = AvroDeserializer(SchemaRegistryClient({"url": registry_url, "timeout": 20}))
    consumer = Consumer(
        {
            "bootstrap.servers": brokers,
            "group.id": "postgres-sink",
            # Without it, the rows of aborted transactions would be written too.
            "isolation.level": "read_committed",
            "enable.auto.commit": False,
            "auto.offset.reset": "error",
        }
    )
    database = psycopg.connect(database_url, autocommit=True)
    offsets = stored_offsets(database, consumer, list(topics))
    consumer.assign([TopicPartition(*place, offset) for place, offset in offsets.items()])
    while True:
        reached: Offsets = {}
        messages = consumer.consume(500, timeout=0.2)
        # The rows and their offsets commit together, or not at all.
        with database.transaction():
            for message in messages:
                topic, partition, offset = message.topic(), message.partition(), message.offset()
                if message.error() or topic is None or partition is None or offset is None:
                    raise KafkaException(message.error())
                row = decode(message.value(), SerializationContext(topic, MessageField.VALUE))
                write_row(database, topic, (message.key() or b"").decode(), row)
                reached[topic, partition] = offset + 1
            for place, next_offset in reached.items():
                move_offset(database, place, offsets[place], next_offset)
        offsets |= reached


if __name__ == "__main__":
    main(*sys.argv[1:])
