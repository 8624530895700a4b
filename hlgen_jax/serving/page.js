// Article content is inserted as text, never as markup.
const getElement = (id) => document.getElementById(id);

function createElement(tag, text, className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

const createWarning = (text) => createElement("p", `Warning: ${text}`, "warning");

function createCandidateItem({ headline, score, support_probability: probability, warnings = [] }) {
  const item = document.createElement("li");
  const support = probability === undefined ? "" : `, support probability ${Math.round(100 * probability)}%`;
  const details = `${[...headline].length} characters, score ${score.toFixed(2)}${support}`;
  item.append(createElement("span", headline, "headline"), createElement("small", details), ...warnings.map(createWarning));
  return item;
}

function showRecord(record) {
  const candidates = record.candidates ?? [record];
  const articleWarnings = (record.warnings ?? []).filter((text) => !candidates[0].warnings?.includes(text));
  const maxWeight = Math.max(...record.sentences.map(({ weight }) => weight)) || 1;
  const sentences = record.sentences.flatMap(({ text, weight }) => {
    const span = createElement("span", text);
    span.style.background = `rgba(255, 190, 40, ${(0.6 * weight) / maxWeight})`;
    span.title = `${Math.round(100 * weight)}%`;
    return [span, " "];
  });
  getElement("candidates").replaceChildren(...candidates.map(createCandidateItem));
  getElement("article-warnings").replaceChildren(...articleWarnings.map(createWarning));
  getElement("sentences").replaceChildren(...sentences);
  getElement("results").hidden = false;
}

getElement("form").addEventListener("submit", async (event) => {
  event.preventDefault();
  const { text, ...numbers } = Object.fromEntries(new FormData(event.target));
  const options = Object.entries(numbers).filter(([, value]) => value).map(([key, value]) => [key, Number(value)]);
  const button = event.target.querySelector("button");
  button.disabled = true;
  getElement("results").hidden = true;
  getElement("status").textContent = "";
  try {
    const response = await fetch("headlines", {
      method: "POST",
      headers: { "Content-Type": "application/json" },
      body: JSON.stringify({ text, explain: true, ...Object.fromEntries(options) }),
    });
    const record = await response.json();
    if (record.error) getElement("status").textContent = `No headline: ${record.error}`;
    else showRecord(record);
  } catch {
    getElement("status").textContent = "The server did not answer: try again.";
  } finally {
    button.disabled = false;
  }
});
