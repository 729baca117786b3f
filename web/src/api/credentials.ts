const KEY = "ichido.credentials";

export interface Credentials {
  token: string;
  author: string;
}

export function credentials(): Credentials | null {
  return JSON.parse(sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY) ?? "null");
}

export function keepCredentials(value: Credentials, beyondThisTab: boolean): void {
  forgetCredentials();
  (beyondThisTab ? localStorage : sessionStorage).setItem(KEY, JSON.stringify(value));
}

export function forgetCredentials(): void {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
}

export function identityHeaders(of = credentials()): Record<string, string> {
  if (!of) return {};
  return { Authorization: `Bearer ${of.token}`, ...(of.author && { "Ichido-Author": of.author }) };
}
