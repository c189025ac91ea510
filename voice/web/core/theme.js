export const currentTheme = () => localStorage.getItem("gitagent-theme") ?? "system";

/** @param {string} theme `system`, `light` or `dark`. */
export function applyTheme(theme = currentTheme()) {
  localStorage.setItem("gitagent-theme", theme);
  document.documentElement.style.colorScheme = theme === "system" ? "" : theme;
}
