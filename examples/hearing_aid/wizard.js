// Ten questions to a personal equaliser. All that it knows of duelsampler is the JSON service. tuning.toml starts both.
const SERVICE = new URL(location).searchParams.get("service") ?? "http://127.0.0.1:8000/";
const QUESTIONS = 10;
const BANDS = { low_db: ["lowshelf", 400], middle_db: ["peaking", 1500], high_db: ["highshelf", 3500] };
const VOWELS = [[730, 1090], [270, 2290], [300, 870], [530, 1840]]; // the first two formants of each, in hertz
const byId = (id) => document.getElementById(id);

// The run's id is the only way back to a person's answers, so the app keeps it. It also keeps the open duel.
let kept = JSON.parse(localStorage.getItem(SERVICE)) ?? {};
const keep = (changes) => localStorage.setItem(SERVICE, JSON.stringify((kept = { ...kept, ...changes })));
let [audio, best, heard] = [null, null, new Set()];

// Sending an answer twice is harmless, so a request that got no reply is simply sent again.
async function call(method, path, body) {
  for (;;) {
    const request = { method, headers: { "Content-Type": "application/json" }, body: body && JSON.stringify(body) };
    const response = await fetch(new URL(path, SERVICE), request).catch(() => null);
    if (response?.ok) return response.status === 204 ? null : response.json();
    if (response?.status < 500) throw Object.assign(new Error((await response.json()).detail), { status: response.status });
    byId("status").textContent = "The service is not answering. Trying again…";
    await new Promise((resolve) => setTimeout(resolve, 1000));
  }
}

// A buzz through two formants stands in for a voice.
function play(setting) {
  audio?.close();
  audio = new AudioContext();
  const voice = new OscillatorNode(audio, { type: "sawtooth", frequency: 130 });
  const formants = [0, 1].map((index) => {
    const filter = new BiquadFilterNode(audio, { type: "peaking", Q: 5, gain: 12 });
    VOWELS.forEach((vowel, step) => filter.frequency.setValueAtTime(vowel[index], 0.4 * step));
    return filter;
  });
  const bands = Object.entries(BANDS).map(([name, [type, frequency]]) => new BiquadFilterNode(audio, { type, frequency, gain: setting[name] }));
  const level = 0.02 * 10 ** (-Math.max(...Object.values(setting)) / 20); // Else the louder one would tend to win.
  [voice, ...formants, ...bands, new GainNode(audio, { gain: level }), audio.destination].reduce((from, to) => from.connect(to));
  voice.start();
  voice.stop(0.4 * VOWELS.length);
}

function draw() {
  for (const id of ["pick-a", "pick-b", "tie"]) byId(id).disabled = heard.size < 2;
  byId("undo").disabled = !kept.answered.length;
}

async function show() {
  if (!kept.run) keep({ run: (await call("POST", "runs")).run, answered: [], duel: null });
  const finished = kept.answered.length >= QUESTIONS;
  if (finished) {
    best = (await call("GET", `runs/${kept.run}/recommendation`)).params;
    byId("setting").textContent = Object.entries(best).map(([name, gain]) => `${name.replace("_db", "")}: ${gain.toFixed(1)} dB`).join(", ");
  } else if (!kept.duel) keep({ duel: await call("POST", `runs/${kept.run}/duels`) });
  [byId("duel").hidden, byId("result").hidden, heard] = [finished, !finished, new Set()];
  byId("status").textContent = finished ? "This is your setting." : `Question ${kept.answered.length + 1} of ${QUESTIONS}. Play both.`;
  draw();
}

async function answer(verdict) {
  await call("PUT", `runs/${kept.run}/duels/${kept.duel.id}/answer`, verdict).catch((error) => {
    if (error.status !== 409) throw error; // It was answered just before a reload.
  });
  keep({ answered: [...kept.answered, kept.duel], duel: null });
}

async function undo() {
  const duel = kept.answered.at(-1);
  await call("DELETE", `runs/${kept.run}/duels/${duel.id}/answer`);
  keep({ answered: kept.answered.slice(0, -1), duel });
}

async function erase() {
  await call("DELETE", `runs/${kept.run}`);
  keep({ run: null });
}

async function step(action) {
  document.querySelector("fieldset").disabled = true;
  try {
    await action();
    await show();
  } catch (error) {
    if (error.status === 404 && kept.run) return step(() => keep({ run: null })); // It was erased elsewhere.
    byId("status").textContent = error.message;
  }
  document.querySelector("fieldset").disabled = false;
}

["a", "b"].forEach((letter, index) => {
  byId(`pick-${letter}`).onclick = () => step(() => answer({ winner: index }));
  byId(`play-${letter}`).onclick = () => {
    play(kept.duel.options[index]);
    heard.add(index);
    draw();
  };
});
byId("tie").onclick = () => step(() => answer({ tie: true }));
byId("undo").onclick = () => step(undo);
byId("erase").onclick = () => step(erase);
byId("play-best").onclick = () => play(best);
step(() => {});
