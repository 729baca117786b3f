/**
 * When the control that has the focus goes, or is disabled, the focus moves to the nearest thing around
 * it that is left, not to the top of the page. A dialog's opener counts as having it. Returns how to stop.
 */
export function keepFocus(): () => void {
  let path: HTMLElement[] = [];
  const remember = (event: FocusEvent) => {
    if ((event.target as Element).closest("dialog")) return;
    path = event.composedPath().filter((node) => node instanceof HTMLElement);
  };
  const isUsable = (element: HTMLElement) => element.isConnected && !element.matches(":disabled");
  const observer = new MutationObserver(() => {
    const [last] = path;
    if (!last || isUsable(last) || document.querySelector("dialog[open]")) return;
    const heir = path.find(isUsable);
    if (!heir || (document.activeElement !== document.body && document.activeElement !== last)) return;
    if (heir.tabIndex < 0) heir.tabIndex = -1;
    heir.focus({ preventScroll: true });
  });
  addEventListener("focusin", remember);
  observer.observe(document.body, { subtree: true, childList: true, attributeFilter: ["disabled"] });
  return () => {
    removeEventListener("focusin", remember);
    observer.disconnect();
  };
}
