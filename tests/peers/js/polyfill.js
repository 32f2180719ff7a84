// js-libp2p needs Promise.withResolvers, which Node has from version 22 on.
Promise.withResolvers ??= /** @template T */ () => {
  const resolvers = /** @type {PromiseWithResolvers<T>} */ ({})
  resolvers.promise = new Promise((resolve, reject) => Object.assign(resolvers, { resolve, reject }))
  return resolvers
}
