import { Store } from "./store";

const KEY = "ichido.theme";
const systemDark = matchMedia("(prefers-color-scheme: dark)");
const systemTheme = () => (systemDark.matches ? "dark" : "light");

export const theme = new Store("");

function apply(): void {
  const chosen = localStorage.getItem(KEY) ?? systemTheme();
  document.documentElement.dataset.theme = chosen;
  theme.set(chosen);
}

/** Choosing the system's own theme goes back to following the system. */
export function toggleTheme(): void {
  const next = theme.value === "dark" ? "light" : "dark";
  if (next === systemTheme()) localStorage.removeItem(KEY);
  else localStorage.setItem(KEY, next);
  apply();
}

systemDark.addEventListener("change", apply);
apply();
