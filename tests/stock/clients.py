"""Confluent's serializers on both sides of a transform that masks `email`.

Usage: clients.py write|check BROKERS REGISTRY_URL PREFIX

Each case has the topics PREFIX-CASE-in and PREFIX-CASE-out.
"""

import copy
import json
import sys
import tempfile
import uuid
from datetime import date, datetime, time, timezone
from decimal import Decimal
from importlib import import_module, resources
from pathlib import Path

from confluent_kafka import OFFSET_BEGINNING, Consumer, Producer, TopicPartition
from confluent_kafka.schema_registry import Schema, SchemaReference, SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import MessageField, SerializationContext
from grpc_tools import protoc

action, brokers, url, prefix = sys.argv[1:]
# Apicurio now and then logs a reply that never arrives. With no time-out, this would wait for ever.
registry = SchemaRegistryClient({"url": url, "timeout": 20})


def record(name, **fields):
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


def logical(base, name, /, **more):
    return {"type": base, "logicalType": name, **more}


def referring(kind, schema, name, referred):
    subject = f"{prefix}/{name}"
    registry.register_schema(subject, Schema(json.dumps(referred), kind))
    return Schema(json.dumps(schema), kind, [SchemaReference(name, subject, 1)])


def avro():
    first = record(
        "shop.Order",
        id="long",
        email="string",
        price=logical("bytes", "decimal", precision=30, scale=4),
        fee=logical("fixed", "decimal", name="Fee", size=5, precision=9, scale=2),
        day=logical("int", "date"),
        opens=logical("long", "time-micros"),
        at=logical("long", "timestamp-micros"),
        token=logical("string", "uuid"),
        kind={"type": "enum", "name": "Kind", "symbols": ["PLAIN", "GIFT"]},
        either=["null", "string", "long", "shop.Address"],
        counts={"type": "map", "values": {"type": "array", "items": "double"}},
        raw="bytes",
        parent=["null", "shop.Order"],
    )
    second = copy.deepcopy(first)
    second["fields"].insert(1, {"name": "note", "type": "string", "default": ""})
    order = {
        "id": -(2**63),
        "email": "a@example.com",
        "price": Decimal("-12345678901234567890.1200"),
        "fee": Decimal("0.05"),
        "day": date(1969, 7, 20),
        "opens": time(9, 30, 0, 1),
        "at": datetime(2024, 2, 29, 23, 59, 59, 999999, timezone.utc),
        "token": uuid.UUID(int=7),
        "kind": "GIFT",
        "either": {"city": "京都"},
        "counts": {'a"\n': [0.1, float("inf"), 5e-324], "": []},
        "raw": b"\x00\xff",
        "parent": None,
    }
    address = record("shop.Address", city="string")
    one, two = (
        AvroSerializer(registry, referring("AVRO", schema, "shop.Address", address))
        for schema in (first, second)
    )
    return AvroDeserializer(registry), [
        (one, order),
        (one, order | {"either": 2**53 + 1, "parent": order | {"either": None}}),
        (two, order | {"either": "text", "note": "from the second version"}),
    ]


def protobuf():
    here, out = Path(__file__).parent, tempfile.TemporaryDirectory()
    includes = [f"-I{here}", f"-I{resources.files('grpc_tools') / '_proto'}"]
    arguments = [*includes, f"--python_out={out.name}", "order.proto", "address.proto"]
    assert protoc.main(["protoc", *arguments]) == 0
    sys.path.append(out.name)
    order = import_module("order_pb2").Envelope.Order
    full = order(
        order_id=2**64 - 1,
        email="a@example.com",
        kind="GIFT",
        counts={"a": -(2**63), "b": 0},
        parts=[order(card="1234"), order()],
        cash=False,
        discount=0,
        rate=0.1,
        weight=0.1,
        receipt=b"\x00\xff",
        address={"city": "京都"},
        placed_at={"seconds": -1, "nanos": 1},
        held_for={"seconds": -3, "nanos": -5},
        points={"value": 2**53 + 1},
        extra={"list": [1.5, None, {"deep": True}]},
    )
    write = ProtobufSerializer(order, registry)
    return ProtobufDeserializer(order), [(write, full), (write, order(email="b@example.com"))]


def json_schema():
    properties = {"email": {"type": "string"}, "address": {"$ref": "address.json"}}
    an_object = {"$schema": "http://json-schema.org/draft-07/schema#", "type": "object"}
    order = an_object | {"title": "Order", "properties": properties}
    schema = referring("JSON", order, "address.json", an_object | {"required": ["city"]})
    value = {"id": 2**70, "email": "a@example.com", "address": {"city": "京都"}}
    return JSONDeserializer(None, schema_registry_client=registry), [
        (JSONSerializer(schema, registry), value)
    ]


def masked(value):
    if isinstance(value, dict):
        return value | {"email": "***"}
    value.email = "***"
    return value


write_key, read_key = AvroSerializer(registry, '"string"'), AvroDeserializer(registry)
producer = Producer({"bootstrap.servers": brokers})
consumer = Consumer({"bootstrap.servers": brokers, "group.id": prefix, "enable.auto.commit": False})
for case in (avro, protobuf, json_schema):
    read, values = case()
    topic = f"{prefix}-{case.__name__.replace('_', '-')}-{'in' if action == 'write' else 'out'}"
    of_key = SerializationContext(topic, MessageField.KEY)
    of_value = SerializationContext(topic, MessageField.VALUE)
    if action == "write":
        for write, value in [*values, (values[0][0], None)]:
            producer.produce(topic, write(value, of_value), write_key("key", of_key))
        assert producer.flush(60) == 0
        continue
    consumer.assign([TopicPartition(topic, 0, OFFSET_BEGINNING)])
    for expected in [*(masked(value) for _, value in values), None]:
        message = consumer.poll(60)
        assert read_key(message.key(), of_key) == "key"
        found = read(message.value(), of_value)
        assert found == expected, f"in {topic}:\n{found}\nis not\n{expected}"
