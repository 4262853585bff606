// A page that is opened from a file may start no worker, and the theme's search runs in one. The
// theme then looks for an IFrameWorker, which it would fetch from the network. This one runs the
// worker's script in a hidden frame, and passes the messages both ways.
class IFrameWorker extends EventTarget {
  constructor(url) {
    super();
    const frame = document.body.appendChild(document.createElement("iframe"));
    frame.hidden = true;
    this.inner = frame.contentWindow;
    this.inner.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
    const script = Object.assign(this.inner.document.createElement("script"), { src: url });
    this.loaded = new Promise((resolve) => script.addEventListener("load", resolve));
    this.inner.document.head.append(script);
  }

  async postMessage(data) {
    await this.loaded;
    this.inner.dispatchEvent(new MessageEvent("message", { data }));
  }
}

if (location.protocol === "file:") window.IFrameWorker = window.Worker = IFrameWorker;
