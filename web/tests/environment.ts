export function required(name: "ICHIDO_BIN" | "ICHIDO_GUESTS"): string {
  const value = process.env[name];
  if (!value) throw new Error(`${name} is not set. Run \`cargo xtask test\`.`);
  return value;
}
