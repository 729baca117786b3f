export type Bytes = string | { base64: string } | null;
export interface KafkaRecord {
  topic?: string | null;
  partition?: number | null;
  offset?: number | null;
  timestamp?: number | null;
  key?: Bytes;
  value?: Bytes;
  headers?: { name: string; value?: Bytes }[];
}
export interface Problem {
  code: string;
  detail: string;
  field?: string | null;
}
export interface ModuleVersion {
  name: string;
  version: number;
  sha256: string;
  size: number;
  abi: string;
  created_at: number;
  author: string;
  used_by: string[];
  notes: string[];
}
export interface Module {
  name: string;
  versions: ModuleVersion[];
}
export interface Guard {
  records?: number;
  deadline_seconds?: number;
  max_failure_rate?: number;
  max_difference_rate?: number | null;
}
export interface Spec {
  module: string;
  version?: number | null;
  inputs: string[];
  outputs: string[];
  config?: Record<string, string>;
  secrets?: Record<string, { env: string } | { file: string }>;
  on_error?: "halt" | "dead-letter" | "skip";
  dead_letter_topic?: string | null;
  start?: string | { group: string };
  paused?: boolean;
  state?: boolean;
  tables?: string[];
  workers?: number;
  create_topics?: boolean;
  limits?: { memory_mib?: number; record_cpu_ms?: number };
  partitioner?: "key" | "input" | null;
  stamp?: boolean;
  guard?: Guard | null;
}
export interface Halt {
  code: string;
  kind?: string | null;
  offset?: number | null;
  message: string;
  remedy: string;
}
export interface Partition {
  topic: string;
  partition: number;
  state: string;
  host?: string | null;
  worker?: number | null;
  revision?: number | null;
  offset?: number | null;
  end?: number | null;
  lag?: number | null;
  restore?: { done: number; total: number } | null;
  redriving: boolean;
  halt?: Halt | null;
}
export interface Rollout {
  id: string;
  state: string;
  spec: Spec;
  guard: Guard;
  author: string;
  started_at: number;
  deadline: number;
  ended_at?: number | null;
  reason?: string | null;
  tally: {
    records: number;
    failures: number;
    differences: number;
    examples: { topic: string; partition: number; offset: number; kind: string; detail: string }[];
  };
}
export interface Transform {
  name: string;
  id: string;
  revision: number;
  spec: Spec;
  rollout?: Rollout | null;
  status: {
    state: string;
    group: string;
    lag?: number | null;
    problems: { host: string; code: string; message: string }[];
    records_in: number;
    records_out: number;
    errors: number;
    rate_in: number;
    rate_out: number;
    rate_errors: number;
    partitions: Partition[];
  };
}
export interface Revision {
  revision: number;
  at: number;
  author: string;
  change: string;
  spec: Spec;
}
export interface Offset {
  topic: string;
  partition: number;
  offset?: number | null;
  earliest: number;
  end: number;
}
export interface Reset {
  to?: string;
  offsets?: { topic: string; partition: number; offset: number }[];
  state?: "keep" | "clear";
}
export interface Skip {
  topic: string;
  partition: number;
  offset: number;
  dead_letter: boolean;
}
export interface DeadLetter {
  record: KafkaRecord;
  redriven: boolean;
  error: {
    topic?: string | null;
    partition?: number | null;
    offset?: number | null;
    timestamp?: number | null;
    kind: string;
    message: string;
    version?: number | null;
    timer?: string | null;
  };
}
export interface LogLine {
  sequence: number;
  at: number;
  host: string;
  level: string;
  message: string;
}
export interface Point {
  at: number;
  rate_in: number;
  rate_out: number;
  rate_errors: number;
  lag?: number | null;
  latency_ms?: number | null;
}
export interface Outcome {
  outputs: KafkaRecord[];
  error?: { kind: string; message: string } | null;
}
export interface PreviewSide {
  module: string;
  version: number;
  failures: number;
  logs: { level: string; message: string }[];
}
export interface PreviewRequest {
  spec?: Spec;
  last?: number;
  records?: KafkaRecord[];
}
export interface Preview {
  candidate: PreviewSide;
  current?: PreviewSide | null;
  differences: number;
  results: { input: KafkaRecord; candidate: Outcome; current?: Outcome | null; differs: boolean }[];
}
export interface Host {
  id: string;
  name: string;
  listen: string;
  version: string;
  started_at: number;
  seen_at: number;
  alive: boolean;
  partitions: number;
}
export interface Cluster {
  name: string;
  version: string;
  host: string;
  role: string;
  kafka: { ok: boolean; message?: string | null };
  hosts: Host[];
}
export interface Topic {
  name: string;
  partitions: number;
}
export interface TransformList {
  transforms: Transform[];
}
export interface ModuleList {
  modules: Module[];
}
export interface TopicList {
  topics: Topic[];
}
export interface RecordPage {
  records: KafkaRecord[];
}
export interface RevisionList {
  revisions: Revision[];
  rollouts: Rollout[];
}
export interface OffsetList {
  offsets: Offset[];
}
export interface DeadLetterList {
  topic?: string | null;
  letters: DeadLetter[];
}
export interface LogPage {
  logs: LogLine[];
  next: number;
}
export interface History {
  points: Point[];
}
export interface StatePage {
  entries: { partition: number; key: Bytes; value: Bytes }[];
  truncated: boolean;
}
