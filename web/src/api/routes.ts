import { postFile, request, write } from "./http";
import type * as Api from "./types";

/** The path of something to read, marked with the type of the reply. */
export type Resource<T> = string & { readonly reply?: T };

export const read = <T>(resource: Resource<T>): Promise<T> => request<T>(resource);

type Query = Record<string, string | number | undefined>;

function withQuery(path: string, query: Query): string {
  const given = Object.entries(query).filter(([, value]) => value !== undefined);
  return `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

const transform = (name: string) => `v1/transforms/${encodeURIComponent(name)}`;
const versions = (module: string) => `v1/modules/${encodeURIComponent(module)}/versions`;

export const resources = {
  cluster: (): Resource<Api.Cluster> => "v1/cluster",
  transforms: (): Resource<Api.TransformList> => "v1/transforms",
  modules: (): Resource<Api.ModuleList> => "v1/modules",
  topics: (): Resource<Api.TopicList> => "v1/topics",
  records: (topic: string, query: Query): Resource<Api.RecordPage> =>
    withQuery(`v1/topics/${encodeURIComponent(topic)}/records`, query),
  recordAt: ({ topic, partition, offset }: Api.Place): Resource<Api.RecordPage> =>
    resources.records(topic, { partition, offset, limit: 1 }),
  history: (name: string): Resource<Api.History> => `${transform(name)}/history`,
  revisions: (name: string): Resource<Api.RevisionList> => `${transform(name)}/revisions`,
  offsets: (name: string): Resource<Api.OffsetList> => `${transform(name)}/offsets`,
  deadLetters: (name: string, limit: number): Resource<Api.DeadLetterList> =>
    withQuery(`${transform(name)}/dead-letters`, { limit }),
  logs: (name: string, query: Query): Resource<Api.LogPage> => withQuery(`${transform(name)}/logs`, query),
  state: (name: string, query: Query): Resource<Api.StatePage> =>
    withQuery(`${transform(name)}/state`, query),
};

export const commands = {
  /** Creates the transform, or with `revision` replaces that revision and no other. */
  deploy: (name: string, spec: Api.Spec, revision?: number) =>
    write<Api.Transform>("PUT", transform(name), {
      body: spec,
      headers: revision === undefined ? { "If-None-Match": "*" } : { "If-Match": `"${revision}"` },
    }),
  preview: (name: string, body: Api.PreviewRequest) =>
    request<Api.Preview>(`${transform(name)}/preview`, { method: "POST", body }),
  pause: (name: string) => write("POST", `${transform(name)}/pause`),
  resume: (name: string) => write("POST", `${transform(name)}/resume`),
  rollBack: (name: string, revision: number) =>
    write("POST", `${transform(name)}/rollback`, { body: { revision } }),
  cancelRollout: (name: string) => write("DELETE", `${transform(name)}/rollout`),
  reset: (name: string, body: Api.Reset) => write("PATCH", `${transform(name)}/offsets`, { body }),
  skip: (name: string, body: Api.Skip) => write("POST", `${transform(name)}/skip`, { body }),
  redrive: (name: string) => write("POST", `${transform(name)}/redrive`),
  deleteTransform: (name: string) => write("DELETE", transform(name)),
  upload: (module: string, file: Blob, onProgress: (share: number) => void) =>
    postFile<Api.ModuleVersion>(versions(module), file, onProgress),
  deleteVersion: (module: string, version: number) => write("DELETE", `${versions(module)}/${version}`),
};
