// Each user agent also names those that it descends from, so the order matters.
const BROWSERS = {
  Edge: /Edg(A|iOS)?\//,
  Opera: /OPR\//,
  "Samsung Internet": /SamsungBrowser\//,
  Firefox: /Firefox\/|FxiOS\//,
  Chrome: /Chrome\/|CriOS\//,
  Safari: /Safari\//,
};
const SYSTEMS = {
  iPhone: /iPhone/,
  iPad: /iPad/,
  Android: /Android/,
  ChromeOS: /CrOS/,
  Windows: /Windows/,
  Mac: /Macintosh/,
  Linux: /Linux/,
};

/** A name by which a person would pick this browser from a list of their devices. */
export function browserLabel(agent = navigator.userAgent): string {
  const [browser = "Browser", system] = [BROWSERS, SYSTEMS].map(
    (names) => Object.entries(names).find(([, pattern]) => pattern.test(agent))?.[0],
  );
  return system ? `${browser} on ${system}` : browser;
}
