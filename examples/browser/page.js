import init, { Photo } from "./browser_example.js";

// Sides with many divisors leave many patterns to try.
const [WIDTH, HEIGHT] = [384, 288];

async function pixels(url) {
  const context = new OffscreenCanvas(WIDTH, HEIGHT).getContext("2d");
  context.drawImage(await createImageBitmap(await (await fetch(url)).blob()), 0, 0);
  return new Uint8Array(context.getImageData(0, 0, WIDTH, HEIGHT).data.buffer);
}

// Keeps a form's canvas up to date. Changes that come while it draws count as one.
function follow(id, compute) {
  const form = document.getElementById(id);
  const [canvas, output] = [form.querySelector("canvas"), form.querySelector("output")];
  let stale = false;

  async function draw() {
    const invalid = form.querySelector("input:invalid");
    if (invalid) throw new Error(invalid.validationMessage);
    const picture = await compute(Object.fromEntries(new FormData(form)));
    const image = new ImageData(new Uint8ClampedArray(picture.rgba.buffer), picture.width);
    picture.free();
    [canvas.width, canvas.height] = [image.width, image.height];
    form.querySelector("small").textContent = `[3, ${image.height}, ${image.width}]`;
    canvas.getContext("2d").putImageData(image, 0, 0);
  }

  async function update() {
    stale = true;
    if (form.ariaBusy === "true") return;
    form.ariaBusy = "true";
    while (stale) {
      stale = false;
      output.value = await draw().then(() => "", (error) => error.message);
    }
    form.ariaBusy = "false";
  }

  form.addEventListener("input", update);
  form.addEventListener("submit", (event) => event.preventDefault());
  update();
}

const status = document.getElementById("device");
addEventListener("error", (event) => (status.textContent = event.message));
await init();
const photo = await Photo.load(await pixels("chelsea.png"), HEIGHT, WIDTH);
status.textContent = photo.on_webgpu
  ? "Running on WebGPU."
  : "Running on Flex, since this browser offers no WebGPU.";
follow("pad", ({ width, border }) => photo.pad(Number(width), border));
follow("shuffle", ({ block }) => photo.shuffle(Number(block)));
follow("rearrange", ({ pattern, sizes }) => photo.rearrange(pattern, sizes.trim() || "{}"));
