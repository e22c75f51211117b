// The video and the screenshots: beside the page when it is served, and inside it when it is one file.
"use strict";

const Media = (() => {
  const urls = new Map();

  function decoded(base64) {
    if (Uint8Array.fromBase64) return Uint8Array.fromBase64(base64);
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    return bytes;
  }

  // A blob seeks at once, and has no limit on its length, unlike a data: URL.
  function locate(name) {
    const pieces = [...document.querySelectorAll(`script[data-media="${name}"]`)];
    if (!pieces.length) return `media/${name}`;
    const parts = pieces.map((piece) => decoded(piece.textContent));
    return URL.createObjectURL(new Blob(parts, { type: pieces[0].type }));
  }

  function url(name) {
    if (!urls.has(name)) urls.set(name, locate(name));
    return urls.get(name);
  }

  return { url };
})();
