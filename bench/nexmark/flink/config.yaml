# One task for each operator, as an Ichido transform has one worker.
parallelism.default: 1
pipeline.object-reuse: true
taskmanager.memory.managed.size: 512m
table.local-time-zone: UTC

# State is on the heap, which costs less CPU time than RocksDB. Checkpoints go to disk.
state.backend.type: hashmap
execution.checkpointing.storage: filesystem
execution.checkpointing.mode: EXACTLY_ONCE
execution.checkpointing.interval: 5s
# A restart would be charged as if it were the query's work.
restart-strategy.type: none

table.exec.mini-batch.enabled: true
table.exec.mini-batch.allow-latency: 2s
table.exec.mini-batch.size: 50000
table.optimizer.agg-phase-strategy: TWO_PHASE
