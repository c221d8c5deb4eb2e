// An element names its behaviour in data-submit, data-click, data-change, data-input or data-load.
const venue = document.querySelector("main").dataset.api;
// Empty, or the path under which a proxy serves the gateway.
const root = new URL("..", import.meta.url).pathname.slice(0, -1);
const STAGES = {
  ingest: "Reading the logs",
  sessionizer: "Finding stays and visits",
  "tensor-factorization": "Finding patterns",
  "path-gender": "Comparing paths",
  "attribute-classifier": "Predicting attributes",
};
const STATES = { queued: "waiting", running: "running", succeeded: "done" };

const count = (number) => number.toLocaleString("en");
const percent = (share) => `${Math.round(share * 100)}%`;
const make = (tag, text, more) => Object.assign(document.createElement(tag), { textContent: text }, more);
const say = (element, text) => (element.closest(".card").querySelector("[role=status]").textContent = text);
const lacking = (service) => `waiting, because no ${service} worker is running`;
const sending = new Set();

async function call(method, path, body, moreHeaders) {
  const isJson = body?.constructor === Object;
  // No other site's page can send this header, so the gateway knows that the call is ours.
  const headers = { "X-Footpath-Page": "1", ...(isJson && { "Content-Type": "application/json" }), ...moreHeaders };
  const response = await fetch(root + path, { method, headers, body: isJson ? JSON.stringify(body) : body });
  if (response.status === 401 && path !== "/session") location = `${root}/sign-in`;
  const answer = response.status === 204 ? null : await response.json();
  if (!response.ok) throw Object.assign(new Error(answer.detail), { status: response.status });
  return answer;
}

async function poll(path, isOver) {
  for (;;) {
    const state = await call("GET", path);
    if (isOver(state)) return state;
    await new Promise((wake) => setTimeout(wake, 300));
  }
}

async function sendSightings(input) {
  const sensor = document.querySelector("[name=sensor]").value;
  let rows = 0;
  for (const file of [...input.files]) {
    say(input, `Reading ${file.name}…`);
    const query = new URLSearchParams({ filename: file.name, ...(sensor && { sensor }) });
    const { id } = await call("POST", `${venue}/sightings?${query}`, file);
    const upload = await poll(`${venue}/uploads/${id}`, ({ status, missing_services: [missing] }) => {
      say(input, missing ? `${file.name}: ${lacking(missing)}` : `Reading ${file.name}…`);
      return status !== "ingesting";
    });
    if (upload.error) {
      // It has been shown here, so it need not fail the next analysis as well.
      await call("DELETE", `${venue}/uploads/${id}`);
      throw new Error(upload.error);
    }
    rows += Object.values(upload.left_out).reduce((kept, lost) => kept - lost, upload.rows_read);
  }
  return `Added ${count(rows)} sightings`;
}

async function sendTable({ name, files: [file] }) {
  const addsSettings = name === "settings" && !document.querySelector("[name=replace]").checked;
  const receipt = await call(addsSettings ? "PATCH" : "PUT", `${venue}/${name}`, file).catch((error) => {
    if (error.status !== 409 || !confirm(`${error.message.split(". If that is meant")[0]}. Go on?`)) throw error;
    return call("PUT", `${venue}/${name}?confirm=true`, file);
  });
  if (name === "people") return [`${count(receipt.customers)} customers.`, ...receipt.notes].join(" ");
  if (name === "settings") return "Settings saved";
  return [`${count(receipt.places)} places, ${count(receipt.sensitive)} of them sensitive.`, ...receipt.notes].join(" ");
}

function audienceRule(form) {
  const { sure, pattern, category, days, control } = form.elements;
  const conditions = [...form.querySelectorAll("[data-attribute]")]
    .map((label) => [label.dataset.attribute, label.control.value])
    .filter(([, value]) => value)
    .map(([name, value]) => [name, { values: [value], min_probability: sure.value / 100 }]);
  return {
    attributes: Object.fromEntries(conditions),
    patterns: [pattern.value].filter(Boolean),
    categories: [category.value].filter(Boolean),
    within_days: Number(days.value) || null,
    control_share: control.value / 100,
  };
}

function describeAttribute({ value, source, probabilities, reason }) {
  if (source === "unknown") return `Unknown: ${reason}`;
  return source === "stated" ? `${value} (stated)` : `${value} (predicted, ${percent(probabilities[value])} sure)`;
}

// An admin must be able to export and erase someone who has no predictions, too.
async function factsAbout(id, isAdmin) {
  let cause = "None";
  try {
    const { items: [customer] } = await call("POST", `${venue}/customers/lookup`, { customer_ids: [id] });
    if (customer) {
      const attributes = Object.entries(customer.attributes).map(([name, answer]) => [name, describeAttribute(answer)]);
      return [["visits", customer.visits], ["main pattern", customer.pattern ?? "None yet"], ...attributes];
    }
  } catch (error) {
    if (error.status !== 409 || !isAdmin) throw error;
    cause = error.message;
  }
  if (!isAdmin) return null;
  try {
    const { listed, devices } = await call("GET", `${venue}/customer-records?${new URLSearchParams({ id })}`);
    return [["in the people file", listed ? "Yes" : "No"], ["devices", devices], ["predictions", cause]];
  } catch (error) {
    if (error.status !== 404) throw error;
    return null;
  }
}

const actions = {
  async signIn(form) {
    await call("POST", "/session", form.key.value);
    location = `${root}/`;
  },
  async followLink() {
    const { token, venue } = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
    if (!token) return;
    history.replaceState(null, "", location.pathname);
    await call("POST", "/session", token);
    location = root + (venue ? `/venues/${encodeURIComponent(venue)}/results` : "/");
  },
  async signOut() {
    await call("DELETE", "/session");
    location = `${root}/sign-in`;
  },
  offerZones(form) {
    form.timezone.list.append(...Intl.supportedValuesOf("timeZone").map((zone) => new Option(zone)));
    form.timezone.value ||= Intl.DateTimeFormat().resolvedOptions().timeZone;
  },
  async createVenue({ venue: { value: name }, timezone, hours }) {
    const settings = { timezone: timezone.value, opening_hours: hours.value || null };
    await call("PUT", `/v1/venues/${encodeURIComponent(name)}`, settings, { "If-None-Match": "*" });
    location = `${root}/venues/${name}/data`;
  },
  async send(input) {
    if (!input.files.length) return;
    say(input, "Sending…");
    const sent = (input.name === "sightings" ? sendSightings : sendTable)(input);
    sending.add(sent);
    try {
      say(input, await sent);
    } catch (error) {
      say(input, "");
      throw error;
    } finally {
      sending.delete(sent);
      input.value = "";
    }
  },
  async analyse(form) {
    await Promise.all(sending);
    form.dataset.job = (await call("POST", `${venue}/jobs`)).id;
    await actions.watch(form);
  },
  async watch(form) {
    const [bar, list] = form.querySelectorAll("progress, ol");
    const job = await poll(`/v1/jobs/${form.dataset.job}`, ({ progress, stages, missing_services, finished_at }) => {
      bar.parentElement.hidden = false;
      bar.value = progress;
      const state = ({ name, status }) => (missing_services.includes(name) ? lacking(name) : (STATES[status] ?? status));
      const lines = stages.map((stage) => `${STAGES[stage.name]}: ${state(stage)}`);
      if (lines.join("") !== list.textContent) list.replaceChildren(...lines.map((line) => make("li", line)));
      return finished_at;
    });
    if (job.status !== "succeeded") throw new Error(job.error ?? "The analysis was cancelled.");
    location = "results";
  },
  async remove({ dataset }) {
    if (!confirm(dataset.ask)) return;
    await call("DELETE", venue + dataset.path);
    location.reload();
  },
  async preview(form) {
    const rule = audienceRule(form);
    const asked = JSON.stringify(rule);
    if (asked === form.dataset.asked) return;
    form.dataset.asked = asked;
    const { size, expected_right, control_size } = await call("POST", `${venue}/audience-previews`, rule);
    if (asked !== form.dataset.asked) return;
    const right = Object.keys(rule.attributes).length ? `, of whom about ${count(expected_right)} truly match` : "";
    say(form, `${count(size)} customers${right}.${control_size ? ` About ${count(control_size)} more are held out.` : ""}`);
  },
  async saveAudience(form) {
    await call("PUT", `${venue}/audiences/${encodeURIComponent(form.audience.value)}`, audienceRule(form));
    location.reload();
  },
  async uplift(form) {
    const { verdict, contacted, control, interval } = await call("GET", `${venue}${form.dataset.path}/uplift?since=${form.since.value}`);
    const rates = interval && `${percent(contacted.rate)} of those contacted came back, and ${percent(control.rate)} of the control group.`;
    const range = interval && `The true difference is probably ${interval.map((end) => Math.round(end * 100)).join(" to ")} points.`;
    say(form, [verdict, rates, range].join(" "));
  },
  async lookUp(form) {
    const card = document.querySelector("#customer");
    const id = form.customer.value.trim();
    card.hidden = true;
    const facts = await factsAbout(id, "admin" in form.dataset);
    card.hidden = !facts;
    say(form, facts ? "" : "There is no such customer.");
    if (!facts) return;
    card.querySelector("h2").textContent = id;
    card.querySelector("dl").replaceChildren(...facts.flatMap(([name, value]) => [make("dt", name), make("dd", value)]));
    card.querySelector("a")?.setAttribute("href", `${root}${venue}/customer-exports?${new URLSearchParams({ id })}`);
  },
  async erase(button) {
    const card = button.closest(".card");
    const id = card.querySelector("h2").textContent;
    if (!confirm(`Erase all that is held on ${id}? This cannot be undone.`)) return;
    await call("DELETE", `${venue}/customers?${new URLSearchParams({ id })}`);
    card.hidden = true;
    say(document.querySelector("form"), `${id} was erased. Their devices are ignored from now on.`);
  },
};

async function perform(element, trigger) {
  const card = element.closest(".card, header");
  const isExclusive = trigger === "submit" || element.dataset[trigger] === "watch";
  if (isExclusive && card.ariaBusy) return;
  if (isExclusive) card.ariaBusy = "true";
  card.querySelector(".error")?.remove();
  try {
    await actions[element.dataset[trigger]](element);
  } catch (error) {
    card.append(make("p", error.message, { className: "error", role: "alert" }));
  }
  if (isExclusive) card.ariaBusy = null;
}

for (const trigger of ["submit", "click", "change", "input"]) {
  document.addEventListener(trigger, (event) => {
    const element = event.target.closest(`[data-${trigger}]`);
    if (!element) return;
    event.preventDefault();
    perform(element, trigger);
  });
}
for (const element of document.querySelectorAll("[data-load]")) perform(element, "load");
for (const zone of document.querySelectorAll(".drop")) {
  for (const type of ["dragover", "dragleave", "drop"]) {
    zone.addEventListener(type, (event) => {
      event.preventDefault();
      zone.classList.toggle("over", type === "dragover");
      if (type !== "drop") return;
      perform(Object.assign(zone.querySelector("input"), { files: event.dataTransfer.files }), "change");
    });
  }
}
