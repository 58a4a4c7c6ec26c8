// xterm.js writes <style> elements and style attributes, which the page's content security policy refuses. The policy
// does allow styles that a script sets through the CSS object model, so they are sent that way.

const createElement = document.createElement.bind(document);

function styleElement(): HTMLElement {
  const sheet = new CSSStyleSheet();
  document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
  return Object.defineProperty(createElement("template"), "textContent", { set: (css) => sheet.replaceSync(css) });
}

function setAttribute(this: HTMLElement, name: string, value: string): void {
  if (name === "style") this.style.cssText = value;
  else Element.prototype.setAttribute.call(this, name, value);
}

/** Holds until the returned function is called. */
export function routeStyles(): () => void {
  const sheets = [...document.adoptedStyleSheets];
  const value = (tag: string, options?: ElementCreationOptions): HTMLElement =>
    tag === "style" ? styleElement() : Object.assign(createElement(tag, options), { setAttribute });
  Object.defineProperty(document, "createElement", { value, configurable: true });
  return () => {
    Reflect.deleteProperty(document, "createElement");
    document.adoptedStyleSheets = sheets;
  };
}
