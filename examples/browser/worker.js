// Runs the ops for page.js. A request `{id, op, args}` is answered with `{id, image}`, or with
// `{id, field, error}` if what the user typed is refused. After `{failure}`, nothing more works.

// Sides with many divisors leave many patterns to try.
const [WIDTH, HEIGHT] = [384, 288];

let photo, Refusal;

// Puts the file's name into any error that `use` meets with it.
async function withFile(name, use) {
  try {
    const response = await fetch(name);
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return await use(response);
  } catch (error) {
    throw new Error(`Could not load ${name}: ${error.message}`);
  }
}

async function load(device) {
  const program = await withFile("browser_example.js", (response) => import(response.url));
  await withFile("browser_example_bg.wasm", (response) => program.default({ module_or_path: response }));
  const bitmap = await withFile("chelsea.png", async (response) => createImageBitmap(await response.blob()));
  const context = new OffscreenCanvas(WIDTH, HEIGHT).getContext("2d");
  context.drawImage(bitmap, 0, 0);
  const rgba = new Uint8Array(context.getImageData(0, 0, WIDTH, HEIGHT).data.buffer);
  Refusal = program.Refusal;
  photo = await program.Photo.load(rgba, HEIGHT, WIDTH, device === "WebGPU");
}

const ops = {
  pad: ({ width, border }) => photo.pad(Number(width), border),
  resize: ({ width, mode }) => photo.resize(Number(width), mode === "cubic"),
  rearrange: ({ pattern, sizes }) => photo.rearrange(pattern, sizes),
  shuffle: ({ block }) => photo.shuffle(Number(block)),
};

async function answer(op, args) {
  if (op === "load") return load(args.device);
  try {
    const picture = await ops[op](args);
    const image = new ImageData(new Uint8ClampedArray(picture.rgba.buffer), picture.width);
    picture.free();
    return { image };
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const { field, reason } = error;
    error.free();
    return { field, error: reason };
  }
}

// One request at a time, in their order.
let last = Promise.resolve();
onmessage = ({ data: { id, op, args } }) => {
  last = last
    .then(() => answer(op, args))
    .then((answer) => postMessage({ id, ...answer }), (error) => postMessage({ failure: error.message }));
};
