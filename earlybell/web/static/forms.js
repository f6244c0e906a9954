// Keeps unsaved text in this tab, through other steps and through signing in again.
// It is given back only to the tutor who typed it, and signing out clears it.
const SECOND_CLICK_MS = 2000;

export function keepTyping(main) {
  const tutor = main.dataset.tutor;
  if (!tutor) return;
  sendHeldForm(tutor);
  if (sessionStorage.getItem("tutor") !== tutor) sessionStorage.clear();
  sessionStorage.setItem("tutor", tutor);
  main.addEventListener("input", ({ target }) => {
    if (!target.dataset.keep) return;
    if (target.value === target.defaultValue) sessionStorage.removeItem(target.dataset.keep);
    else sessionStorage.setItem(target.dataset.keep, target.value);
  });
  for (const field of main.querySelectorAll("[data-keep]")) {
    if ("saved" in field.dataset) sessionStorage.removeItem(field.dataset.keep);
    const kept = sessionStorage.getItem(field.dataset.keep);
    if (kept === null) continue;
    field.value = kept;
    field.closest("details")?.setAttribute("open", "");
    field.dispatchEvent(new Event("input", { bubbles: true }));
  }
}

// Single sign-on leaves the site, so this tab carries the form that was refused meanwhile.
document.querySelector("[data-holds-for]")?.addEventListener("click", ({ currentTarget }) => {
  const form = document.querySelector("[name=held]").value;
  sessionStorage.setItem("held", JSON.stringify({ author: currentTarget.dataset.holdsFor, form }));
});

function sendHeldForm(tutor) {
  const held = JSON.parse(sessionStorage.getItem("held"));
  sessionStorage.removeItem("held");
  if (held?.author !== tutor) return;
  const form = Object.assign(document.createElement("form"), { method: "post", action: "/held" });
  const field = Object.assign(document.createElement("input"), { type: "hidden", name: "held", value: held.form });
  form.append(field, document.querySelector("[name=csrf]").cloneNode());
  document.body.append(form);
  form.submit();
}

// The server acts once anyway, but a second click would make the browser drop the first answer.
let sent = {};
document.addEventListener("submit", (event) => {
  if (event.target.method !== "post") return;
  const button = event.submitter ?? event.target;
  if (button === sent.button && event.timeStamp - sent.at < SECOND_CLICK_MS) return event.preventDefault();
  sent = { button, at: event.timeStamp };
  if (event.target.getAttribute("action") === "/logout") sessionStorage.clear();
});
