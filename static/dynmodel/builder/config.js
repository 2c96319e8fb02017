export const config = JSON.parse(document.getElementById("builder-config").textContent);

/** A value that this browser keeps for this user. Storage may be full or switched off, and the page works without it. */
export function kept(name, storage = "localStorage") {
  const key = `dynmodel:${config.user}:${name}`;
  return {
    get() {
      try {
        return JSON.parse(window[storage].getItem(key));
      } catch {
        return null;
      }
    },
    set(value) {
      try {
        window[storage].removeItem(key);
        if (value !== null) window[storage].setItem(key, JSON.stringify(value));
      } catch {
        // What was there is gone, which is better than an outdated value.
      }
    },
  };
}
