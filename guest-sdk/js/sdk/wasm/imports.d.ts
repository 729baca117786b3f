// What the build provides. The host's interfaces are typed where they are used, as `Host`.
declare module "ichido:*";
declare module "wasi:*";

/** For each line of the bundle, an index into `files` and a line there. */
declare const ichidoSourceMap: { files: string[]; lines: ([number, number] | null)[] };
