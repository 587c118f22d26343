<?xml version="1.0" encoding="UTF-8"?>
<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">
  <url><loc>https://www.example.com/</loc></url>
  <url><loc>https://www.example.com/about/</loc></url>
  <url><loc>https://www.example.com/contact/</loc></url>
  <url><loc>https://www.example.com/help/delivery/</loc></url>
  <url><loc>https://www.example.com/help/returns/</loc></url>
  <url><loc>https://www.example.com/guides/pruning-roses/</loc></url>
  <url><loc>https://www.example.com/guides/making-compost/</loc></url>
  <url><loc>https://www.example.com/guides/growing-tomatoes/</loc></url>
  <url><loc>https://www.example.com/shop/hand-trowel/</loc></url>
  <url><loc>https://www.example.com/shop/watering-can/</loc></url>
  <url><loc>https://www.example.com/shop/hose-reel/</loc></url>
</urlset>
