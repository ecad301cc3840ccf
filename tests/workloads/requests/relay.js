// Serves HTTPS by asking another HTTPS server, over a connection that it keeps open.
'use strict';
const fs = require('fs');
const https = require('https');

const [upstream, , port] = process.argv.slice(2).map(Number);
const agent = new https.Agent({ keepAlive: true, rejectUnauthorized: false });
const keys = { cert: fs.readFileSync('cert.pem'), key: fs.readFileSync('key.pem') };

https
    .createServer(keys, (_, response) => {
        https.get({ host: '127.0.0.1', port: upstream, path: '/ok', agent }, (reply) => {
            reply.resume().on('end', () => response.end());
        });
    })
    .listen(port, '127.0.0.1');
