// A reload keeps the token in the address, which a link would drop.
document.getElementById("retry")?.addEventListener("click", () => location.reload());
