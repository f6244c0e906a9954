// Takes a launch's steps that need no click. Only a click may open a window from a frame.
const begin = document.getElementById("begin");
if (begin && window.top === window) location.replace(begin.href);

document.getElementById("enter")?.submit();

document.getElementById("finish")?.addEventListener("click", () => {
  (window.opener ?? window.parent).postMessage({ subject: "org.imsglobal.lti.close" }, "*");
});

if (document.getElementById("waiting")) setTimeout(() => location.reload(), 3000);
