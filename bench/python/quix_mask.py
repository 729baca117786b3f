"""The same in Quix Streams, exactly once. Usage: quix_mask.py BROKERS GROUP INPUT OUTPUT"""

import sys

from quixstreams import Application

brokers, group, source, target = sys.argv[1:]
app = Application(
    broker_address=brokers,
    consumer_group=group,
    auto_offset_reset="earliest",
    processing_guarantee="exactly-once",
    commit_interval=1.0,
    producer_extra_config={"compression.type": "lz4"},
    loglevel="WARNING",
)
orders = app.dataframe(app.topic(source, value_deserializer="json"))
orders["email"] = "***"
orders.to_topic(app.topic(target, value_serializer="json"))
app.run()
