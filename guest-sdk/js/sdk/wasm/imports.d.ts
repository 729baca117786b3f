// What the build provides.
declare module "ichido:author";

declare const ichidoSourceMap: import("./errors.js").LineMap;
