"""The same draws on Mesa's software Vulkan, whose conventions are Metal's."""

import numpy as np
import pytest
import wgpu

SOURCE = """
struct Varyings {
  @builtin(position) position: vec4f,
  @location(0) color: vec4f,
  @location(1) @interpolate(flat) number: u32,
}
@vertex fn plain(@location(0) position: vec4f, @location(1) color: vec4f,
                 @builtin(vertex_index) id: u32) -> Varyings {
  return Varyings(position, color, id / 3 + 1);
}
@fragment fn colored(in: Varyings) -> @location(0) vec4f { return in.color; }
@fragment fn numbered(in: Varyings) -> @location(0) u32 { return in.number; }
@group(0) @binding(0) var image: texture_2d<f32>;
@group(0) @binding(1) var state: sampler;
@fragment fn textured(in: Varyings) -> @location(0) vec4f {
  return textureSample(image, state, in.color.xy);
}
"""
OVER = {"src_factor": "src-alpha", "dst_factor": "one-minus-src-alpha", "operation": "add"}


class Mesa:
    def __init__(self):
        adapters = wgpu.gpu.enumerate_adapters_sync()
        found = [
            one
            for one in adapters
            if "llvmpipe" in one.info["device"] and one.info["backend_type"] == "Vulkan"
        ]
        if not found:
            pytest.skip("needs Mesa's software Vulkan driver")
        self.device = found[0].request_device_sync()
        self.module = self.device.create_shader_module(code=SOURCE)

    def texture(self, format, size, usage="RENDER_ATTACHMENT|COPY_SRC", **options):
        return self.device.create_texture(
            size=(*size[::-1], 1), format=format, usage=usage, **options
        )

    def read(self, texture, dtype):
        width, height, _ = texture.size
        layout = {"bytes_per_row": 4 * width}
        data = self.device.queue.read_texture({"texture": texture}, layout, texture.size)
        return np.frombuffer(data, dtype).reshape(height, width, -1).squeeze()

    def bindings(self, pipeline, levels):
        image = self.texture(
            "rgba8unorm",
            levels[0].shape[:2],
            "TEXTURE_BINDING|COPY_DST",
            mip_level_count=len(levels),
        )
        for level, texels in enumerate(levels):
            place, size = {"texture": image, "mip_level": level}, (*texels.shape[1::-1], 1)
            self.device.queue.write_texture(place, texels, {"bytes_per_row": 4 * size[0]}, size)
        filters = dict.fromkeys(["min_filter", "mag_filter", "mipmap_filter"], "linear")
        state = self.device.create_sampler(
            address_mode_u="repeat", address_mode_v="repeat", **filters
        )
        entries = [
            {"binding": i, "resource": r} for i, r in enumerate([image.create_view(), state])
        ]
        return self.device.create_bind_group(
            layout=pipeline.get_bind_group_layout(0), entries=entries
        )

    def draw(
        self,
        function,
        points,
        size,
        *,
        blends=False,
        samples=1,
        levels=(),
        topology="triangle-list",
    ):
        """The colours and, with one sample, the depths. What blends ignores depth."""
        format, dtype = ("r32uint", "u4") if function == "numbered" else ("rgba8unorm", "u1")
        fetched = [{"format": "float32x4", "offset": 16 * i, "shader_location": i} for i in (0, 1)]
        target = {"format": format, "blend": {"color": OVER, "alpha": OVER} if blends else None}
        pipeline = self.device.create_render_pipeline(
            layout="auto",
            vertex={
                "module": self.module,
                "buffers": [{"array_stride": 32, "attributes": fetched}],
            },
            primitive={"topology": topology},
            depth_stencil={
                "format": "depth32float",
                "depth_write_enabled": True,
                "depth_compare": "always" if blends else "less",
            },
            multisample={"count": samples},
            fragment={"module": self.module, "entry_point": function, "targets": [target]},
        )
        result = self.texture(format, size)
        color = {"view": result.create_view(), "load_op": "clear", "store_op": "store"}
        if samples > 1:
            several = self.texture(format, size, sample_count=samples)
            color |= {"view": several.create_view(), "resolve_target": color["view"]}
        depth = self.texture("depth32float", size, sample_count=samples)
        commands = self.device.create_command_encoder()
        render = commands.begin_render_pass(
            color_attachments=[color],
            depth_stencil_attachment={
                "view": depth.create_view(),
                "depth_clear_value": 1.0,
                "depth_load_op": "clear",
                "depth_store_op": "store",
            },
        )
        render.set_pipeline(pipeline)
        if levels:
            render.set_bind_group(0, self.bindings(pipeline, levels))
        render.set_vertex_buffer(
            0, self.device.create_buffer_with_data(data=points, usage="VERTEX")
        )
        render.draw(len(points))
        render.end()
        self.device.queue.submit([commands.finish()])
        return self.read(result, dtype), samples == 1 and self.read(depth, "f4")
