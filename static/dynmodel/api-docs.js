const domNode = document.getElementById("api-docs");
const { schema, csrf, csrfHeader } = domNode.dataset;

window.SwaggerUIBundle({
  domNode,
  url: schema,
  deepLinking: true,
  filter: true,
  docExpansion: "none",
  defaultModelsExpandDepth: 0,
  // Otherwise it sends the document's address to a service of Swagger's.
  validatorUrl: null,
  requestInterceptor(request) {
    if (new URL(request.url, location.href).origin === location.origin) request.headers[csrfHeader] = csrf;
    // Otherwise the admin's cookie would stand in for whatever was pasted, and a wrong token would seem to work.
    if (request.headers.Authorization) request.credentials = "omit";
    return request;
  },
});
