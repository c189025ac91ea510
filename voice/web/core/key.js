// The secret that opens the API. Signing in hands it over in the address, once.

const given = /^#key=(\w+)$/.exec(location.hash)?.[1];
if (given) {
  localStorage.setItem("gitagent-key", given);
  // The sign-in page has kept the address that the user asked for.
  history.replaceState(null, "", `/${sessionStorage.getItem("gitagent-wanted") ?? ""}`);
  sessionStorage.removeItem("gitagent-wanted");
}

export const KEY = localStorage.getItem("gitagent-key") ?? "none";

/** Leaves nothing of the user's in this tab, and goes to the sign-in page. */
export function forgetSignIn() {
  localStorage.removeItem("gitagent-key");
  sessionStorage.clear();
  location.assign("/sign-in");
}
