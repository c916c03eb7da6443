// The demo's links carry a key after the #, which no server or log ever sees.
const key = new URLSearchParams(location.hash.slice(1)).get("key");
if (key) {
  history.replaceState(null, "", location.pathname);
  const field = document.querySelector("[name=key]");
  field.value = key;
  field.form.submit();
}
