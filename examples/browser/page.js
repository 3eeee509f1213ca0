// The forms. The ops run in worker.js, so that a slow one does not freeze the page.

const [choice, status, failure] = ["device", "status", "failure"].map((id) => document.getElementById(id));

// A worker that holds the photo on one device.
class Engine {
  #worker = new Worker("worker.js", { type: "module" });
  #waiting = new Map();
  #nextId = 0;

  constructor() {
    this.#worker.onmessage = ({ data }) => {
      if (data.failure) return this.#fail(data.failure);
      this.#waiting.get(data.id)?.(data);
      this.#waiting.delete(data.id);
    };
    this.#worker.onerror = (event) => this.#fail(event.message ?? "Could not load worker.js.");
  }

  // Resolves to the worker's answer, or to nothing once the engine is stopped.
  call(op, args) {
    if (!this.#worker) return Promise.resolve();
    const id = this.#nextId++;
    this.#worker.postMessage({ id, op, args });
    return new Promise((resolve) => this.#waiting.set(id, resolve));
  }

  stop() {
    this.#worker?.terminate();
    this.#worker = null;
    this.#waiting.forEach((resolve) => resolve());
  }

  #fail(message) {
    [status.textContent, failure.textContent] = ["", message];
    this.stop();
  }
}

let engine;

// What is wrong with a field, as far as the page can tell without the op.
function invalidField(form) {
  const field = form.querySelector("input:invalid");
  return field && { field: field.name, error: `Enter a whole number from ${field.min} to ${field.max}.` };
}

// Shows a picture, or an error under its field. Without either, the form is left blank.
function show(form, { image, field, error } = {}) {
  for (const input of form.querySelectorAll("[name]")) {
    input.ariaInvalid = input.name === field;
    document.getElementById(`${form.id}-${input.name}-error`).textContent = input.name === field ? error : "";
  }
  const canvas = form.querySelector("canvas");
  [canvas.width, canvas.height] = [image?.width ?? 1, image?.height ?? 1];
  if (image) canvas.getContext("2d").putImageData(image, 0, 0);
  form.querySelector("figcaption").textContent = image ? `[3, ${image.height}, ${image.width}]` : "";
}

// Keeps a form's picture up to date, and returns a function that draws it again.
function follow(form) {
  for (const input of form.querySelectorAll("[name]")) {
    const id = `${form.id}-${input.name}-error`;
    input.parentElement.after(Object.assign(document.createElement("p"), { id, className: "error", role: "alert" }));
    input.setAttribute("aria-describedby", id);
  }
  let [stale, drawing] = [false, false];

  // Changes that come while it draws count as one.
  async function update() {
    for (const slider of form.querySelectorAll("[type=range]")) slider.nextElementSibling.value = slider.value;
    stale = true;
    if (drawing || !engine) return;
    form.ariaBusy = drawing = true;
    while (stale) {
      stale = false;
      show(form, invalidField(form) ?? (await engine.call(form.id, Object.fromEntries(new FormData(form)))));
    }
    form.ariaBusy = drawing = false;
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  return update;
}

const updates = [...document.forms].map(follow);

// Leaves whatever the last device was doing, and starts again on the chosen one.
async function start() {
  engine?.stop();
  engine = new Engine();
  const device = choice.value;
  [status.textContent, failure.textContent] = ["Loading…", ""];
  const loaded = engine.call("load", { device });
  updates.forEach((update) => update());
  if (await loaded) status.textContent = `Running on ${device}.`;
}

// A GPU that the browser only emulates is far slower than Flex.
const adapter = await navigator.gpu?.requestAdapter().catch(() => null);
const isSoftware = adapter?.info?.isFallbackAdapter || adapter?.info?.architecture === "swiftshader";
const webgpu = choice.querySelector("[value=WebGPU]");
if (!adapter) Object.assign(webgpu, { disabled: true, text: "WebGPU, which this browser does not offer" });
if (isSoftware) webgpu.text = "WebGPU, emulated in software and slow";
choice.value = adapter && !isSoftware ? "WebGPU" : "Flex";
choice.disabled = false;
choice.addEventListener("change", start);
start();
