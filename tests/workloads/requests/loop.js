// node loop.js PORT TLS_PORT: an event loop. /waits is answered once /spins has been.
"use strict";
const fs = require("fs");
const http = require("http");
const https = require("https");

let waiting = null;

function hashPasswords() {
  const start = process.cpuUsage();
  let sum = 0;
  while (process.cpuUsage(start).user < 400000) {
    for (let i = 0; i < 1000000; i++) sum = (sum * 31 + i) | 0;
  }
  return sum;
}

function serve(request, response) {
  if (request.url === "/waits") {
    waiting = response;
    console.log("waiting");
  } else if (request.url === "/spins") {
    response.end(String(hashPasswords()));
    setTimeout(() => waiting.end("at last"), 1);
  } else {
    response.end("hello");
  }
}

const keys = { key: fs.readFileSync("key.pem"), cert: fs.readFileSync("cert.pem") };
http.createServer(serve).listen(Number(process.argv[2]), "127.0.0.1", () => {
  https.createServer(keys, serve).listen(Number(process.argv[3]), "127.0.0.1");
});
