/** The element takes its font and text colour from the page. */
export const STYLES = `
:host { display: block; max-width: 28rem; --accent: var(--voxveil-accent, #2457c5); }
:host([hidden]), [hidden] { display: none !important; }
section {
  display: grid; gap: 1em; padding: 1.25em; overflow-wrap: anywhere;
  border: 1px solid color-mix(in srgb, currentColor 22%, transparent); border-radius: 0.75em;
}
h2, p, blockquote { margin: 0; }
h2 { font-size: 1.15em; }
blockquote { padding-inline-start: 0.8em; border-inline-start: 3px solid var(--accent); font-size: 1.05em; }
p:empty { position: absolute; }
#warning { font-size: 0.9em; }
#digits {
  display: flex; flex-wrap: wrap; justify-content: center; gap: 0 0.8em; word-spacing: -0.1em;
  font-size: 1.6em; font-weight: 600; font-variant-numeric: tabular-nums; white-space: nowrap;
}
label { display: flex; gap: 0.6em; align-items: start; }
input { flex: none; width: 1.3em; height: 1.3em; margin: 0.1em 0 0; accent-color: var(--accent); font: inherit; }
.gauge { display: grid; gap: 0.3em; }
.gauge span { font-size: 0.9em; font-variant-numeric: tabular-nums; }
progress, meter { width: 100%; height: 1.1em; accent-color: var(--accent); }
[role="alert"]:not(:empty) { padding: 0.6em 0.8em; border-radius: 0.4em; background: #d9304022; }
button {
  min-height: 2.75em; padding: 0 1em; font: inherit; font-weight: 600; cursor: pointer;
  color: #fff; background: var(--accent); border: 1px solid var(--accent); border-radius: 0.5em;
}
button.busy { color: inherit; background: none; border-color: currentColor; }
button[aria-disabled="true"] { opacity: 0.55; cursor: not-allowed; }
:focus-visible { outline: 3px solid var(--accent); outline-offset: 2px; }
`;
